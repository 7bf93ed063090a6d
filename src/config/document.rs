//! The keys of the config file. Their comments are the schema's descriptions, and so the manual's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::CustomCommand;
use crate::cluster::{Colour, Notice, Severity, Text};

/// The config file of nomadscope
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "nomadscope")]
pub struct Document {
    /// The version of the format, which is 1
    #[serde(rename = "version")]
    _version: Option<u32>,
    /// A Nomad with all its regions, a Consul, or both
    #[serde(default)]
    pub cluster: Vec<Section>,
    /// Settings by the rule's name. `"*"` takes exclusions for every rule
    #[serde(default)]
    pub rules: BTreeMap<String, RuleSection>,
    /// How the dashboard marks a new critical incident
    #[serde(default)]
    pub notify: Notice,
    /// With `false`, logs and check output are not read to find a cause
    pub quote_output: Option<bool>,
    /// Recordings keep the lines that were quoted
    #[serde(default)]
    pub record_quotes: bool,
    /// Keys by the command's name, in place of its own
    #[serde(default)]
    pub keys: BTreeMap<String, OneOrSeveral>,
    /// A command of your own on the selected row
    #[serde(default)]
    pub command: Vec<CustomCommand>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleSection {
    /// With `false`, the rule raises nothing
    pub enabled: Option<bool>,
    /// How long a finding is only suspected, such as `"90s"`
    pub grace: Option<String>,
    /// The severity, in place of the rule's own
    pub severity: Option<Severity>,
    /// Jobs that raise no such finding; `*` stands for any text
    #[schemars(with = "Vec<String>")]
    pub exclude_jobs: Vec<Text>,
    /// The same for namespaces
    #[schemars(with = "Vec<String>")]
    pub exclude_namespaces: Vec<Text>,
    /// The same for services
    #[schemars(with = "Vec<String>")]
    pub exclude_services: Vec<Text>,
}

// A `[[cluster]]` and its `[cluster.consul]` share a type, because serde cannot both flatten and deny.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    /// For `--cluster`. It is part of every finding's id, so a new name ends the mutes
    pub name: Option<String>,
    /// One agent, or several of which the first that answers is used
    pub address: Option<OneOrSeveral>,
    /// The variable that holds the ACL token
    pub token_env: Option<String>,
    /// A file that holds the ACL token
    pub token_file: Option<String>,
    /// A command that prints the ACL token
    pub token_command: Option<String>,
    /// The variable that holds `user:password` for a proxy in front of the agent
    pub http_auth_env: Option<String>,
    /// The CA's certificate
    pub ca_cert: Option<String>,
    /// A directory of CA certificates
    pub ca_path: Option<String>,
    /// The client certificate
    pub client_cert: Option<String>,
    /// The client certificate's key
    pub client_key: Option<String>,
    /// The name to expect in the agent's certificate
    pub tls_server_name: Option<String>,
    /// Accept any certificate
    pub tls_skip_verify: Option<bool>,
    /// Watch only this region
    pub region: Option<String>,
    /// Watch only this namespace
    pub namespace: Option<String>,
    /// Under `consul`: watch only this datacenter
    pub datacenter: Option<String>,
    /// Under `consul`: the Enterprise partition
    pub partition: Option<String>,
    /// Make every change impossible
    pub read_only: Option<bool>,
    /// The colour of the cluster's name in the header
    pub color: Option<Colour>,
    /// The Nomad variable through which consoles share notes, mutes and actions, as `PATH` or `PATH@NAMESPACE`
    pub shared_variable: Option<String>,
    /// Send the tokens to each node's own agents too
    pub ask_clients: Option<bool>,
    /// Judge jobs without their services in Consul
    pub no_consul: Option<bool>,
    /// The cluster's Consul. It takes `address`, `namespace`, and the keys for a token, a password and TLS
    pub consul: Option<Box<Section>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a text in quotes, or a list of them")]
pub enum OneOrSeveral {
    One(String),
    Several(Vec<String>),
}

impl From<OneOrSeveral> for Vec<String> {
    fn from(written: OneOrSeveral) -> Self {
        match written {
            OneOrSeveral::One(only) => vec![only],
            OneOrSeveral::Several(all) => all,
        }
    }
}

/// With the names that `[rules]` and `[keys]` take.
pub fn schema(rules: &[&str], commands: &[&str]) -> serde_json::Value {
    // Editors' TOML plugins read draft 7.
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<Document>().to_value();
    for (table, names) in [("rules", rules), ("keys", commands)] {
        schema["properties"][table]["propertyNames"] = serde_json::json!({"enum": names});
    }
    schema
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    #[test]
    fn the_config_page_is_current() {
        let schema = super::schema(&[], &[]);
        let choices = |property: &Value| {
            let definitions = schema["definitions"].as_object().unwrap().iter();
            let mut named = definitions.filter(|(name, _)| property.to_string().contains(&format!("/{name}\"")));
            let all = named.find_map(|(_, definition)| definition["enum"].as_array())?;
            Some(format!(
                ": {}",
                all.iter().map(|each| format!("`{}`", each.as_str().unwrap())).collect::<Vec<_>>().join(", ")
            ))
        };
        let table = |(heading, object): (&str, &Value)| {
            let rows = object["properties"].as_object().unwrap().iter().map(|(key, property)| {
                format!(
                    "| `{key}` | {}{} |\n",
                    property["description"].as_str().unwrap(),
                    choices(property).unwrap_or_default()
                )
            });
            format!("| {heading} | Meaning |\n|---|---|\n{}", rows.collect::<Vec<_>>().concat())
        };
        let of = |name: &str| &schema["definitions"][name];
        let tables = [
            ("At the top", &schema),
            ("`[[cluster]]`", of("Section")),
            ("`[rules.NAME]`", of("RuleSection")),
            ("`[[command]]`", of("CustomCommand")),
        ];
        crate::testing::assert_generated(
            "docs/config.md",
            &format!("## Every key\n\n{}", tables.map(table).join("\n")),
        );
    }
}
