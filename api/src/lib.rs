//! KIMO's REST API, for scoring backends.
