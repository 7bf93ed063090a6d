//! The words of a template's actions, and the calls among them that look up a service.

use crate::cluster::{Health, Provider, TemplateQuery};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Literal(&'a str),
    Sign(char),
}

pub fn tokens(action: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    let (mut rest, mut tokens) = (if action.starts_with("/*") { "" } else { action }, Vec::new());
    while let Some(first) = rest.chars().next() {
        let tail = &rest[first.len_utf8()..];
        let (token, after) = match first {
            '"' | '`' => {
                tail.split_once(first).map_or((Token::Sign(first), ""), |(text, after)| (Token::Literal(text), after))
            }
            _ if is_word(first) => {
                let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
                (Token::Word(word), after)
            }
            _ => (Token::Sign(first), tail),
        };
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

/// The call of `service` or `nomadService` that the tokens begin with, if its name is spelled out.
pub fn call(tokens: &[Token]) -> Option<TemplateQuery> {
    match (tokens.first()?, arguments(tokens.get(1..)?).as_slice()) {
        (Token::Word("service"), [Some(name)]) => query(Provider::Consul, name),
        (Token::Word("service"), [Some(name), Some(health)]) => query(Provider::Consul, &format!("{name}|{health}")),
        (Token::Word("nomadService"), [Some(name)]) => query(Provider::Nomad, name),
        (Token::Word("nomadService"), [_, _, Some(name)]) => {
            query(Provider::Nomad, name).map(|query| TemplateQuery { chooses: true, ..query })
        }
        _ => None,
    }
}

/// A call's arguments, each `None` unless it is a literal.
fn arguments<'a>(tokens: &[Token<'a>]) -> Vec<Option<&'a str>> {
    let (mut arguments, mut depth) = (Vec::new(), 0_usize);
    for token in tokens {
        match (token, depth) {
            (Token::Sign('|' | ')'), 0) => break,
            (Token::Literal(text), 0) => arguments.push(Some(*text)),
            (_, 0) => arguments.push(None),
            _ => {}
        }
        depth = depth + usize::from(*token == Token::Sign('(')) - usize::from(*token == Token::Sign(')'));
    }
    arguments
}

/// `[tag.]name[@site][~near][|health,...]`
fn query(provider: Provider, text: &str) -> Option<TemplateQuery> {
    let (text, filter) =
        text.split_once('|').unwrap_or((text, if provider == Provider::Consul { "passing" } else { "any" }));
    let text = text.split('~').next().filter(|text| !text.contains(['?', '\\']))?;
    let (text, site) = text.split_once('@').map_or((text, None), |(text, site)| (text, Some(site.into())));
    let (tag, name) = text.rsplit_once('.').map_or((None, text), |(tag, name)| (Some(tag.into()), name));
    let named = |health: &Health| filter.split(',').any(|word| word.trim() == health.to_string());
    let health = [Health::Passing, Health::Warning, Health::Critical, Health::Maintenance].into_iter().filter(named);
    let health = if filter.contains("any") { Vec::new() } else { health.collect() };
    Some(TemplateQuery { provider, name: name.into(), tag, site, health, ..TemplateQuery::default() })
}
