//! A time survives being written and read, and the spelling that a refusal offers works.
#![no_main]

use kimo_core::time::{format, parse};

libfuzzer_sys::fuzz_target!(|text: &str| match parse(text) {
    // An offset can carry a time out of the years that have a spelling in UTC.
    Ok(time) if format(time).starts_with(['+', '-']) => {}
    Ok(time) => {
        let again = parse(&format(time)).map(|again| again.timestamp());
        assert_eq!(again, Ok(time.timestamp()));
    }
    Err(refusal) => {
        let message = refusal.to_string();
        let offer = message.rsplit('"').nth(1).unwrap_or_default();
        assert!(parse(offer).is_ok(), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
});
