//! Hexadecimal digits.

/// Reads pairs of lower-case digits. Bytes have only that one spelling, which callers rely on.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    let digit = |symbol| match symbol {
        b'0'..=b'9' => Some(symbol - b'0'),
        b'a'..=b'f' => Some(symbol - b'a' + 10),
        _ => None,
    };
    let byte = |pair: &[u8]| Some(digit(*pair.first()?)? << 4 | digit(*pair.get(1)?)?);
    text.as_bytes().chunks(2).map(byte).collect()
}
