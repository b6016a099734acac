//! Any bytes are read or refused, and what was read means the same when written as JSON.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for object in
        kubectl_kimo::fuzz(bytes).into_iter().flatten().filter(serde_json::Value::is_object)
    {
        let json = object.to_string();
        assert_eq!(kubectl_kimo::fuzz(json.as_bytes()), Some(vec![object]), "{json}");
    }
});
