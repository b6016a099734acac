//! When an X.509 certificate is valid.

use std::ops::RangeInclusive;

use yasna::BERReader;

use super::time::Time;

/// Reads only the validity of a certificate in DER (RFC 5280, section 4.1).
pub fn validity(certificate: &[u8]) -> Option<RangeInclusive<Time>> {
    const VERSION_TAG: u8 = 0xa0;
    let fields = members(members(certificate)?.first()?)?;
    // After the optional version come the serial number, the algorithm and the issuer.
    let validity = fields.iter().skip_while(|field| field.first() == Some(&VERSION_TAG)).nth(3)?;
    let ends = members(validity)?;
    Some(moment(ends.first()?)?..=moment(ends.get(1)?)?)
}

fn members(sequence: &[u8]) -> Option<Vec<Vec<u8>>> {
    #[expect(clippy::redundant_closure_for_method_calls, reason = "the path fixes a lifetime")]
    yasna::parse_der(sequence, |all| all.collect_sequence_of(|member| member.read_der())).ok()
}

fn moment(der: &[u8]) -> Option<Time> {
    let short = |reader: BERReader| Ok(reader.read_utctime()?.datetime().unix_timestamp());
    let long = |reader: BERReader| Ok(reader.read_generalized_time()?.datetime().unix_timestamp());
    let seconds = yasna::parse_der(der, short).or_else(|_| yasna::parse_der(der, long));
    Time::from_timestamp(seconds.ok()?, 0)
}
