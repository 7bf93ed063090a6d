//! Names with parts left open.

/// Whether `text` is `pattern` with something in place of each `${...}`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split("${");
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let mut literals = pieces.map(|piece| piece.split_once('}').map_or("", |(_, literal)| literal)).peekable();
    while let Some(literal) = literals.next() {
        if literals.peek().is_none() {
            return rest.ends_with(literal);
        }
        let Some((_, after)) = rest.split_once(literal) else { return false };
        rest = after;
    }
    rest.is_empty()
}

/// The same for a pattern with `*`.
pub fn glob(pattern: &str, text: &str) -> bool {
    matches(&pattern.replace('*', "${}"), text)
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
