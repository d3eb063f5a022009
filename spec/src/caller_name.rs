//! How a manifest names callers.

/// Whether a manifest's issuer and subject name this caller. In the manifest's subject, `*` matches anything.
pub(crate) fn names((issuer, subject): (&str, &str), caller: (&str, &str)) -> bool {
    issuer == caller.0 && wildmatch::WildMatchPattern::<'*', '\0'>::new(subject).matches(caller.1)
}
