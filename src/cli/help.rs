//! The help of a subcommand: its own flags and an example.

/// The first that begins with a command's words is its example.
const EXAMPLES: &[&str] = &[
    "demo",
    "check web --wait 10m",
    "why web",
    "changes web --since 2h",
    "logs web api --grep req-f3641a9d",
    "top worker-3 --sort memory",
    "capacity --without worker-3",
    "watch --on-incident ./page.sh",
    "capture web night.capture",
    "replay night.capture",
    "report web --since 2h",
    "explain service-missing",
    "mute web --for 2h --reason INC-7",
    "note web 'the vendor is looking into it'",
    "resync 3fa2c1d9 --dry-run",
    "snapshot save --region eu eu.snap",
    "snapshot verify eu.snap",
    "snapshot restore --region eu eu.snap --dry-run",
    "doctor --cluster prod",
    "mcp --cluster prod",
    "schema",
    "completions bash",
    "man ~/.local/share/man/man1",
    "act scale web 5 --dry-run",
    "act retry web --dry-run",
    "act resume-broker --region eu --dry-run",
    "act set-variable nomad/jobs/web pool_size --value-file size.txt --dry-run",
    "act set-key config/web/limit --value-file limit.txt --dry-run",
    "act release-claim orders-data --dry-run",
    "act restart 3fa2c1d9 --dry-run",
    "act signal 3fa2c1d9 SIGHUP --dry-run",
    "act reschedule 3fa2c1d9 --dry-run",
    "act test-connection 3fa2c1d9 10.0.4.7:5432 --dry-run",
    "act start web --dry-run",
    "act run-now nightly-backup --dry-run",
    "act dispatch export --meta customer=17 --dry-run",
    "act restart-job web --dry-run",
    "act evaluate web --dry-run",
    "act revert web 41 --dry-run",
    "act promote web --dry-run",
    "act fail-deployment web --dry-run",
    "act pause-deployment web --dry-run",
    "act resume-deployment web --dry-run",
    "act set web --memory 512 --dry-run",
    "act edit web --dry-run",
    "act run-action web flush-cache --dry-run",
    "act stop web --dry-run",
    "act cancel-drain worker-3 --dry-run",
    "act eligible worker-3 --dry-run",
    "act ineligible worker-3 --dry-run",
    "act drain worker-3 --dry-run",
    "act purge worker-3 --dry-run",
    "act maintenance on worker-3 --dry-run",
    "act allow-calls web api --dry-run",
    "act deny-calls web api --dry-run",
    "act remove-intention web api --dry-run",
    "act force-leave server-2 --dry-run",
    "act remove-peer server-2 --dry-run",
    "act transfer-leadership server-2 --dry-run",
    "act gc --region eu --dry-run",
];

fn example(words: &str) -> Option<&'static str> {
    EXAMPLES.iter().copied().find(|example| format!("{example} ").starts_with(&format!("{words} ")))
}

/// The flags that every command takes are then listed only at the top.
pub fn shortened(mut root: clap::Command) -> clap::Command {
    let shared: Vec<clap::Id> =
        root.get_arguments().filter(|each| each.is_global_set()).map(|each| each.get_id().clone()).collect();
    root.build();
    root.mut_subcommands(|command| shorten(command, "", &shared))
}

fn shorten(command: clap::Command, parent: &str, shared: &[clap::Id]) -> clap::Command {
    let words = format!("{parent} {}", command.get_name()).trim().to_owned();
    let Some(example) = example(&words) else { return command };
    let opens_dashboard = matches!(&*words, "demo" | "replay");
    let hide = |argument: clap::Arg| {
        let is_own = opens_dashboard && argument.get_help_heading() == Some("Dashboard");
        let is_hidden = argument.is_hide_set() || (shared.contains(argument.get_id()) && !is_own);
        argument.hide(is_hidden)
    };
    command
        .after_help(format!(
            "Example:\n  nomadscope {example}\n\n`nomadscope --help` lists the flags for clusters and connections."
        ))
        .mut_args(hide)
        .mut_subcommands(|own| shorten(own, &words, shared))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Arguments;

    /// With the words that lead to each.
    fn commands_under<'a>(command: &'a clap::Command, parent: &str) -> Vec<(String, &'a clap::Command)> {
        let with_own = |own: &'a clap::Command| {
            let words = format!("{parent} {}", own.get_name()).trim().to_owned();
            [vec![(words.clone(), own)], commands_under(own, &words)].concat()
        };
        command.get_subcommands().flat_map(with_own).collect()
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        for (words, _) in commands_under(&Arguments::command(), "") {
            let line = format!("nomadscope {}", example(&words).unwrap_or_else(|| panic!("{words} has no example")));
            assert_eq!(
                Arguments::try_parse_from(shlex::split(&line).unwrap()).err().map(|error| error.to_string()),
                None
            );
        }
    }

    #[test]
    fn only_the_top_lists_the_connection_flags() {
        let help =
            |line: &str| shortened(Arguments::command()).try_get_matches_from(line.split(' ')).unwrap_err().to_string();
        let own = help("nomadscope act scale --help");
        assert!(
            own.contains("--confirm") && own.contains("nomadscope act scale web 5") && !own.contains("--ca-cert"),
            "{own}"
        );
        assert!(help("nomadscope --help").contains("--ca-cert") && help("nomadscope demo --help").contains("--ascii"));
    }

    #[test]
    fn the_commands_page_is_current() {
        let flag = |argument: &clap::Arg| {
            let value = argument
                .get_value_names()
                .filter(|_| argument.get_action().takes_values())
                .map(|names| format!(" {}", names[0]));
            let value = value.unwrap_or_default();
            argument.get_long().map_or(value.trim().to_owned(), |long| format!("--{long}{value}"))
        };
        let flags = |command: &clap::Command| {
            let line = |argument: &clap::Arg| {
                let default = argument.get_default_values().first().filter(|own| !own.is_empty());
                let default = default.map(|own| format!(" [default: {}]", own.display())).unwrap_or_default();
                Some(format!("- `{}`: {}{default}\n", flag(argument), argument.get_help()?))
            };
            command.get_arguments().filter_map(line).collect::<Vec<_>>().concat()
        };
        let root = Arguments::command();
        let section = |(words, command): (String, &clap::Command)| {
            let (about, example) = (command.get_about().unwrap(), example(&words).unwrap());
            format!("## {words}\n\n{about}. For example, `nomadscope {example}`\n\n{}", flags(command))
                .trim_end()
                .to_owned()
        };
        let sections: Vec<String> = commands_under(&root, "").into_iter().map(section).collect();
        let page = format!("{}\n\n## For every command\n\n{}", sections.join("\n\n"), flags(&root));
        crate::testing::assert_generated("docs/commands.md", &page);
    }
}
