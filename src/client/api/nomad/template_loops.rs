//! Finds the loops of a template whose meaning is plain: which list they go through, and what they print of each instance.

use std::collections::HashMap;

use super::template_syntax::Token::{self, Literal, Sign, Word};
use super::template_syntax::call;
use crate::cluster::{Lists, Prints, TemplateQuery};

pub struct Action<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The text up to the next action.
    pub after: &'a str,
}

/// An open `range`, `with` or `if`.
#[derive(Default)]
struct Block {
    /// The list whose instances it prints.
    list: Option<TemplateQuery>,
    lists: Lists,
    /// What it prints of an instance, with `HOST` and `PORT` in place of those.
    text: String,
    /// Its body runs whenever this list is not empty.
    guarded_by: Option<TemplateQuery>,
    always_runs: bool,
    is_first_round: bool,
    /// The variable that stands for an instance, or the empty word for the dot.
    element: String,
}

const HOST: char = '\u{1}';
const PORT: char = '\u{2}';

fn without_declaration<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let start = tokens.windows(2).position(|pair| pair == [Sign(':'), Sign('=')]).map_or(0, |position| position + 2);
    &tokens[start..]
}

/// The list that an expression is, with no filter behind it.
fn list_of(tokens: &[Token], lists: &HashMap<&str, TemplateQuery>) -> Option<TemplateQuery> {
    let mut tokens = tokens;
    while let [Sign('('), inner @ .., Sign(')')] = tokens {
        tokens = inner;
    }
    match tokens {
        [Word(variable)] => lists.get(variable).cloned(),
        _ if tokens.contains(&Sign('|')) => None,
        _ => call(tokens),
    }
}

fn open(keyword: &str, tokens: &[Token], lists: &mut HashMap<&str, TemplateQuery>) -> Block {
    let expression = without_declaration(tokens);
    let declared = &tokens[..tokens.len() - expression.len()];
    let element = declared.iter().rev().find_map(|token| if let Word(name) = token { Some(*name) } else { None });
    let block = Block { element: element.unwrap_or_default().into(), ..Block::default() };
    match (keyword, expression) {
        ("range", _) => {
            let mut whole = expression.split(|token| *token == Sign('|')).next().unwrap_or_default();
            whole = whole.strip_prefix(&[Sign('(')]).filter(|_| whole.len() < expression.len()).unwrap_or(whole);
            match list_of(expression, lists) {
                Some(list) => Block {
                    lists: if list.chooses { Lists::AtLeastOne } else { Lists::All },
                    list: Some(list),
                    ..block
                },
                None => Block { list: list_of(whole, lists), ..block },
            }
        }
        ("with", [Word("index"), list @ .., Word("0")]) => {
            Block { list: list_of(list, lists), lists: Lists::AtLeastOne, ..block }
        }
        // The task does not start until these exist.
        ("with", [Word("secret" | "nomadVar"), ..]) => Block { always_runs: true, ..block },
        ("if", [Word("eq"), Word(_), Word("0")]) => Block { is_first_round: true, ..block },
        ("if", [Word("gt"), Sign('('), Word("len"), list @ .., Sign(')'), Word("0")]) => {
            Block { guarded_by: list_of(list, lists), ..block }
        }
        _ => {
            let list = list_of(expression, lists);
            if keyword == "with" {
                lists.remove(".");
                lists.extend(list.clone().map(|list| (".", list)));
            }
            Block { guarded_by: list, ..block }
        }
    }
}

/// What an action prints, if that is an instance's address or port with nothing done to it.
fn printed(tokens: &[Token], element: &str) -> Option<String> {
    let field = |token: &Token| match token {
        Word(word) => match word.strip_prefix(element).filter(|rest| rest.starts_with('.')).unwrap_or(word) {
            ".Address" => Some(HOST),
            ".Port" => Some(PORT),
            _ => None,
        },
        _ => None,
    };
    match tokens {
        [only] => field(only).map(String::from),
        [only, Sign('|'), Word("toJSON")] => field(only).map(|field| format!("\"{field}\"")),
        [Word("printf"), Literal(format), arguments @ ..] if arguments.iter().any(|each| field(each).is_some()) => {
            let mut parts = format.split('%');
            let first = parts.next().unwrap_or_default().to_owned();
            let filled = parts.zip(arguments).map(|(part, argument)| {
                field(argument)
                    .into_iter()
                    .chain([' '].into_iter().filter(|_| field(argument).is_none()))
                    .chain(part.chars().skip(1))
                    .collect::<String>()
            });
            Some(first + &filled.collect::<String>())
        }
        _ => None,
    }
}

fn prints_of(text: &str) -> Option<Prints> {
    let is_word = |each: char| each.is_ascii_alphanumeric() || ".-_".contains(each);
    // A value that touches other text, as in `web-10.0.0.1`, is no word of its own.
    let stands_alone =
        |position: usize| !text[..position].ends_with(is_word) && !text[position + 1..].starts_with(is_word);
    let alone =
        |field| text.match_indices(field).map(|(position, _)| position).find(|position| stands_alone(*position));
    let is_joined = |position: usize| {
        text[position + 1..].trim_start_matches(']').starts_with(':') || text[..position].ends_with(':')
    };
    match (alone(HOST), alone(PORT)) {
        _ if text.contains(&format!("{HOST}:{PORT}")) || text.contains(&format!("{HOST}]:{PORT}")) => {
            text.match_indices(HOST).any(|(position, _)| stands_alone(position)).then_some(Prints::Endpoint)
        }
        (Some(host), _) if is_joined(host) => {
            let digits = text[host + 1..].strip_prefix(':')?.split(|each: char| !each.is_ascii_digit()).next()?;
            Some(Prints::Host(Some(digits.parse().ok()?)))
        }
        (Some(host), Some(port)) => {
            let between = &text[host.min(port) + 1..host.max(port)];
            let is_near =
                between.split(|each: char| !each.is_ascii_digit()).filter(|digits| !digits.is_empty()).count() < 2;
            Some(match () {
                () if !is_near || text[..port].ends_with(':') => Prints::Host(None),
                () if host < port => Prints::HostThenPort,
                () => Prints::PortThenHost,
            })
        }
        (Some(_), None) => Some(Prints::Host(None)),
        (None, Some(port)) => ["localhost", "127.0.0.1"]
            .into_iter()
            .find(|host| text[..port].ends_with(&format!("{host}:")))
            .map(|host| Prints::Port(host.into())),
        (None, None) => None,
    }
}

/// For each loop that prints instances: the query as it is written, and the same with what the loop does.
pub fn loops(actions: &[Action]) -> Vec<(TemplateQuery, TemplateQuery)> {
    let (mut lists, mut blocks, mut found): (_, Vec<Block>, Vec<_>) = (HashMap::new(), Vec::new(), Vec::new());
    for Action { tokens, after } in actions {
        let mut output = " ".to_owned();
        match &tokens[..] {
            [Word(keyword @ ("range" | "with" | "if" | "define" | "block")), rest @ ..] => {
                blocks.push(open(keyword, rest, &mut lists));
            }
            [Word(keyword @ ("end" | "else")), ..] => {
                found.extend(blocks.pop().and_then(|block| close(block, &blocks)));
                blocks.extend((*keyword == "else").then(Block::default));
                lists.retain(|name, _| *name != "." || blocks.iter().any(|block| block.guarded_by.is_some()));
            }
            [Word("break" | "continue")] => blocks.iter_mut().for_each(|block| block.lists = Lists::Unknown),
            [Word(variable), Sign(':'), Sign('='), rest @ ..] | [Word(variable), Sign('='), rest @ ..] => {
                let list = list_of(rest, &lists).filter(|_| tokens.get(1) == Some(&Sign(':')));
                lists.remove(variable);
                lists.extend(list.map(|list| (*variable, list)));
            }
            [Sign('('), Word("index"), list @ .., Word("0"), Sign(')'), field] => {
                let list = list_of(list, &lists);
                if let Some(block) = blocks.last_mut().filter(|block| list.is_some() && block.guarded_by == list) {
                    (block.list, block.lists) = (list, Lists::AtLeastOne);
                    output = printed(std::slice::from_ref(field), "").unwrap_or(output);
                }
            }
            _ => {
                if let Some(position) = blocks.iter().rposition(|block| block.list.is_some())
                    && let Some(text) = printed(tokens, &blocks[position].element)
                {
                    let most = match &blocks[position + 1..] {
                        [] => Lists::All,
                        [only] if only.is_first_round => Lists::AtLeastOne,
                        _ => Lists::Unknown,
                    };
                    blocks[position].lists = blocks[position].lists.min(most);
                    output = text;
                }
            }
        }
        if let Some(block) = blocks.iter_mut().rfind(|block| block.list.is_some()) {
            block.text.extend([&output, *after]);
        }
    }
    found
}

fn close(block: Block, outer: &[Block]) -> Option<(TemplateQuery, TemplateQuery)> {
    let (list, prints) = block.list.zip(prints_of(&block.text))?;
    let always_runs = outer.iter().all(|each| each.always_runs || each.guarded_by.as_ref() == Some(&list));
    // Another datacenter may give its WAN addresses.
    let lists = if always_runs && list.site.is_none() { block.lists } else { Lists::Unknown };
    Some((list.clone(), TemplateQuery { lists, prints, ..list }))
}
