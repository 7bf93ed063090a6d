//! Names with parts left open.

/// Only `*` is special. A `?` stays itself, since no text holds the NUL that stands for a single character here.
type Pattern = wildmatch::WildMatchPattern<'*', '\0'>;

/// Whether `text` is `pattern` with something in place of each `${...}`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("${") else { return pattern == text };
    let literals = rest.split("${").map(|piece| piece.split_once('}').map_or("", |(_, literal)| literal));
    glob(&std::iter::once(start).chain(literals).collect::<Vec<_>>().join("*"), text)
}

/// The same for a pattern with `*`.
pub fn glob(pattern: &str, text: &str) -> bool {
    pattern == "*" || pattern == text || (pattern.contains('*') && Pattern::new(pattern).matches(text))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn variables_are_wildcards() {
        assert!(matches("api", "api"));
        assert!(matches("api-${NOMAD_META_tier}", "api-gold"));
        assert!(matches("${a}-db-${b}-ro", "x-db-db-y-ro"));
        assert!(!matches("api", "api-gold"));
        assert!(!matches("api-${tier}-ro", "api-gold"));
        assert!(!matches("a${x}a", "a"));
    }
}
