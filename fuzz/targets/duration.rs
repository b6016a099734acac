//! A duration survives being written and read, and the spelling that a refusal offers works.
#![no_main]

use kimo_core::duration::{format, parse};

libfuzzer_sys::fuzz_target!(|text: &str| match parse(text) {
    Ok(span) => assert_eq!(parse(&format(span)), Ok(span)),
    Err(refusal) => {
        let message = refusal.to_string();
        let offer = message.rsplit('"').nth(1).unwrap_or_default();
        assert!(parse(offer).is_ok(), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
});
