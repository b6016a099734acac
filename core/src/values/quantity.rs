//! Kubernetes quantities, such as `500m`, `1.5Gi` and `2e3`.

/// The approximate value of a quantity that is not negative: enough to compare two.
pub(crate) fn parse(text: &str) -> Option<f64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let digits = text.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(text.len());
    let (number, suffix) = text.split_at(digits);
    let place =
        |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, s)| **s == suffix).map(|(n, _)| n);

    // Decimal suffixes become exponents, so that "100m" and "0.1" are the very same float.
    let (exponent, factor) =
        if let Some(n) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            (3 * (n - 3), 1.0)
        } else if let Some(n) = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
            (0, 1024_f64.powi(n + 1))
        } else {
            (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 1.0)
        };
    let value: f64 = format!("{number}e{exponent}").parse().ok()?;
    Some(value * factor).filter(|value| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_kubernetes_reads() {
        for (text, value) in [
            ("2", Some(2.0)),
            ("+.5", Some(0.5)),
            ("300m", Some(0.3)),
            ("1.5Ki", Some(1536.0)),
            ("2M", Some(2e6)),
            ("1E", Some(1e18)),
            ("1E3", Some(1e3)),
            ("5e-1", Some(0.5)),
            ("", None),
            ("-1", None),
            ("1K", None),
            ("1GB", None),
            ("1 Gi", None),
            ("Mi", None),
            ("1.2.3", None),
            ("1e999", None),
        ] {
            assert_eq!(parse(text), value, "{text}");
        }
    }
}
