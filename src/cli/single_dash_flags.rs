//! Accepts flags as the `nomad` and `consul` commands spell them: with one dash, and `-json` for the output.

use std::ffi::OsString;

fn has_flag(command: &clap::Command, name: &str) -> bool {
    command.get_arguments().any(|each| each.get_long() == Some(name))
        || command.get_subcommands().any(|each| has_flag(each, name))
}

pub fn rewrite(arguments: impl Iterator<Item = OsString>, command: &clap::Command) -> Vec<OsString> {
    let mut words: Vec<OsString> = arguments.collect();
    let verbatim = words.split_off(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let wants_json = words.extract_if(.., |word| word == "-json" || word == "--json").count() > 0;
    for word in &mut words {
        let flag = word.to_str().and_then(|word| word.strip_prefix('-'));
        let name = flag.and_then(|flag| flag.split('=').next());
        if name.is_some_and(|name| matches!(name, "help" | "version") || has_flag(command, name)) {
            *word = OsString::from_iter(["-".into(), word.clone()]);
        }
    }
    // At the end it is behind the subcommand that takes it.
    words.extend(wants_json.then(|| "--output=json".into()));
    [words, verbatim].concat()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn one_dash_is_enough_for_a_known_flag_and_nothing_else_changes() {
        let typed = "nomadscope -json act -address=http://a:4646 -region eu -ojson scale -- -json -region"
            .split(' ')
            .map(Into::into);
        let words = super::rewrite(typed, &crate::cli::Arguments::command());
        assert_eq!(
            words.join(" ".as_ref()),
            "nomadscope act --address=http://a:4646 --region eu -ojson scale --output=json -- -json -region"
        );
    }
}
