//! Masks secrets in text from a cluster, before the console quotes or stores it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use crate::cluster::Text;

/// Stands in for a secret.
pub const MASK: &str = "•••";

/// Matches the name of a key or flag whose value is a secret.
macro_rules! secret_name {
    () => {
        r"[\w.-]*(?:secret|token|passw(?:or)?d|passphrase|[_.-]pass|pwd|credential|(?:api|access|private)[_-]?key|basicauth|digestauth|authorization|cookie|sessid|session_?id)s?(?:[_.-](?:id|key|users|value))?"
    };
}

/// Each keeps its groups `before` and `after`, and masks what lies between them.
const PATTERNS: [&str; 19] = [
    // Drivers quote a `command` that they cannot find, with any arguments that were put into it.
    r"(?<before>\bfile \S+ ).+(?<after> not found under path)",
    r#"(?<before>\b(?:binary|exec:) \\?"[^\s"]+ )(?:[^"\\]|\\.)+?(?<after>\\?"(?::| could not))"#,
    r"(?<before>\b(?:stat|fork/exec) /\S+ )[^:]+(?::\S[^:]*)*(?<after>: (?:no such file|permission denied))",
    r"(?<before>\bargs=\[).*(?<after>\]: )",
    r"(?i)(?<before>\bauthorization\W+(?:bearer|basic|token) )\S+",
    r"(?<before>\b(?:mysql|mariadb)\w* (?:.* )?-p)\S+",
    r"(?i)(?<before>\bcookie\W{1,4}[\w.-]+=)[^\s;]+(?:; [\w.-]+=[^\s;]+)*",
    r#"(?<before>(?:^|[\s\["'])(?:-[A-Za-z]*[uU] ?|--(?:proxy-)?user[ =])["']?[^\s:"']*[A-Za-z][^\s:"']*:)[^\s/"'][^\s"']*"#,
    // A login with no scheme in front, as Go's database drivers take it.
    r"(?<before>\b[\w.-]+:)[^\s:@/]+(?<after>@(?:tcp|unix)\()",
    r#"(?i)(?<before>\b(?:password|secret|token|key) (?:is|was) )["']?[a-z]*[\d$!#%^&*+@]\S*"#,
    r"(?<before>\b(?:Bearer|Basic) )[\w+/.=-]*[\d=][\w+/.=-]{3,}",
    concat!(r"(?i)(?<before>\b", secret_name!(), r#"\\?["']?\s*(?:=>|[=:])\s*)(?:\\?"[^"]*"|'[^']*')"#),
    concat!(r"(?i)(?<before>\b", secret_name!(), r"=)\S+"),
    // After a colon there is more often prose, as in "failed to derive token: Vault is sealed".
    concat!(r"(?i)(?<before>\b", secret_name!(), r#"["']?: ?)[a-z]*[\d$!#%^&*+@]\S{3,}"#),
    r"(?i)(?<before>\bpassw(?:or)?d: )\S+$",
    concat!(r"(?i)(?<before>(?:^|\s)--?", secret_name!(), r" )[^\s-]\S*"),
    // Password hashes, as in an htpasswd line.
    r"\$+(?:apr1|2[abxy]?|1|5|6|argon2\w*)\$\S+|\{S?SHA\}\S+",
    // Tokens of Vault, GitHub, GitLab, Slack, Stripe and AWS, and JSON web tokens.
    r"\b(?:hv[sbr]\.[\w-]{20,}|[sb]\.[A-Za-z0-9]{24}\b|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_live_)[\w-]{16,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w.-]+)",
    r"(?<before>-----BEGIN [A-Z ]*PRIVATE KEY-----).+",
];

// Every event's message passes here. With Unicode classes the patterns are too large for the fast matcher.
static ANY_PATTERN: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSetBuilder::new(PATTERNS).unicode(false).build().unwrap_or_default());
static EACH_PATTERN: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    PATTERNS.into_iter().flat_map(|pattern| RegexBuilder::new(pattern).unicode(false).build()).collect()
});

/// For all text that the console quotes or stores by itself.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = without_credentials(text);
    if ANY_PATTERN.is_match(text.as_bytes()) {
        for pattern in EACH_PATTERN.iter() {
            let masked = pattern.replace_all(text.as_bytes(), format!("${{before}}{MASK}${{after}}").as_bytes());
            text = Cow::Owned(String::from_utf8_lossy(&masked).into_owned());
        }
    }
    text
}

/// For a URL that is meant to be opened. It keeps the parameters that show no sign of being secret.
pub fn redact_link(url: &str) -> Text {
    let (place, query) = url.split_at(url.find('?').map_or(url.len(), |mark| mark + 1));
    let parameter = |pair: &str| match pair.split_once('=') {
        Some((name, _))
            if ["key", "sig", "signature", "auth", "code"].iter().any(|word| name.to_lowercase().ends_with(word)) =>
        {
            format!("{name}={MASK}")
        }
        _ => redact(pair).into_owned(),
    };
    format!("{}{}", redact(place), query.split('&').map(parameter).collect::<Vec<_>>().join("&")).into()
}

impl Text {
    pub fn redacted(self) -> Self {
        match redact(&self) {
            Cow::Borrowed(_) => self,
            Cow::Owned(masked) => masked.into(),
        }
    }
}

/// Nomad's messages quote an artifact's URL with its password and its keys, and a script with its arguments.
fn without_credentials(message: &str) -> Cow<'_, str> {
    if !message.contains(['@', '?', '[']) {
        return Cow::Borrowed(message);
    }
    let arguments =
        message.split_once("with arguments").and_then(|(before, rest)| Some((before, rest.rsplit_once(']')?.1)));
    let message =
        arguments.map_or(message.to_owned(), |(before, after)| format!("{before}with arguments [{MASK}]{after}"));
    let bare = |word: &str| {
        let (word, query) = word
            .split_once('?')
            .filter(|(_, query)| query.contains('='))
            .map_or((word, String::new()), |(word, query)| {
                (word, format!("?{MASK}{}", if query.ends_with("\":") { "\":" } else { "" }))
            });
        let login = word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
        login.map_or(format!("{word}{query}"), |(scheme, place)| format!("{scheme}://{MASK}@{place}{query}"))
    };
    Cow::Owned(message.split(' ').map(bare).collect::<Vec<_>>().join(" "))
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        assert_eq!((ANY_PATTERN.len(), EACH_PATTERN.len()), (PATTERNS.len(), PATTERNS.len()));
    }

    #[test]
    fn a_link_loses_only_its_secrets() {
        assert_eq!(
            redact_link(
                "https://ops:hunter2@grafana/d/web?var-job=web&api_key=hunter2&X-Amz-Signature=hunter2&from=now-1h"
            ),
            "https://•••@grafana/d/web?var-job=web&api_key=•••&X-Amz-Signature=•••&from=now-1h"
        );
    }

    #[test]
    fn secrets_are_masked_and_the_text_around_them_stays() {
        for (text, masked) in [
            (
                "traefik.http.middlewares.a.basicauth.users=ops:$apr1$H6$Igx",
                "traefik.http.middlewares.a.basicauth.users=•••",
            ),
            ("users=ops:$$2y$$05$$hunter2", "users=ops:•••"),
            (
                "desc = file mysql -u root -phunter2 not found under path /a",
                "desc = file mysql ••• not found under path /a",
            ),
            (r#"binary "app hunter2" could not be found"#, r#"binary "app •••" could not be found"#),
            (
                r#"exec: "/bin/app -u a:hunter2": stat /bin/app -u a:hunter2: no such file or directory"#,
                r#"exec: "/bin/app •••": stat /bin/app •••: no such file or directory"#,
            ),
            ("DB_PASSWORD=hunter2 PORT=80", "DB_PASSWORD=••• PORT=80"),
            (r#"{"api_key": "a b", "user": "ops"}"#, r#"{"api_key": •••, "user": "ops"}"#),
            ("login --password hunter --verbose", "login --password ••• --verbose"),
            ("X-Nomad-Token: 5f0c2b1e-0000", "X-Nomad-Token: •••"),
            ("Authorization: Basic hunter", "Authorization: Basic •••"),
            ("mysql -uroot -phunter2 failed", "mysql -uroot -p••• failed"),
            ("dsn root:hunter2@tcp(db:3306)/x", "dsn root:•••@tcp(db:3306)/x"),
            ("the password is hunter2", "the password is •••"),
            (
                r#"path="/bin/sh" --- args=["/bin/sh" "-c" "run hunter2"]: fork/exec /bin/sh: permission denied"#,
                r#"path="/bin/sh" --- args=[•••]: fork/exec /bin/sh: permission denied"#,
            ),
            ("sent Bearer abc123def", "sent Bearer •••"),
            ("bad password: swordfish", "bad password: •••"),
            ("using hvs.CAESIJ0123456789abcdefghij now", "using ••• now"),
        ] {
            assert_eq!(redact(text), masked);
        }
    }

    #[test]
    fn ordinary_messages_are_unchanged() {
        for text in [
            "Vault: failed to derive vault token: failed to login with JWT: Vault is sealed",
            "Missing: vault.read(secret/data/db), nomad.var.block(nomad/jobs/a@default.global)",
            "Exit Code: 1, Exit Message: \"Docker container exited with non-zero exit code: 1\"",
            "file /bin/missing not found under path /var/nomad",
            "open /alloc/secrets/nomad_token: permission denied",
            "invalid token: 403 permission denied",
            "traefik.http.routers.a.middlewares=auth",
            "Basic authentication failed",
            "the token is expired, and the password was rejected",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn messages_lose_passwords_keys_and_arguments() {
        for (message, bare) in [
            (
                r#"failed to download artifact "https://u:p@ss@host/a.tgz?sig=x": 404"#,
                r#"failed to download artifact "https://•••@host/a.tgz?•••": 404"#,
            ),
            ("git@host:repo?sshkey=abc", "git@host:repo?•••"),
            (
                "ran script /bin/reload with arguments: [-p a]b]. Exit code: 0",
                "ran script /bin/reload with arguments [•••]. Exit code: 0",
            ),
            ("Missing: nomad.var.block(a@default.global) why?", "Missing: nomad.var.block(a@default.global) why?"),
        ] {
            assert_eq!(super::without_credentials(message), bare);
        }
    }
}
