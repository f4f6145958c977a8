//! Each misuse of a macro gives one error. `TRYBUILD=overwrite` rewrites the stored messages.

#[test]
fn misuse_gives_the_stored_messages() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
