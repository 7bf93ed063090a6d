//! Picks the clusters, and lays flags over the environment over the file.
//!
//! A token goes only where it was meant to: the environment's counts for a named cluster only if that is the one
//! cluster watched and the environment names no other address.

use super::file::{self, ConfigFile, NamedCluster, nearest};
use super::layer::Layer;
use super::{ClusterSettings, ConfigError, Environment, Flags, ProxySettings, Settings};
use crate::cluster::{Provider, UNNAMED_CLUSTER, listed};

/// One provider's settings from outside the file.
struct Given {
    provider: Provider,
    flags: Layer,
    environment: Layer,
}

impl Given {
    fn addressed(&self) -> Option<&Layer> {
        [&self.flags, &self.environment].into_iter().find(|layer| !layer.addresses.is_empty())
    }

    fn over(&self, named: Layer, alone: bool) -> Layer {
        let is_own = |given: &Layer| named.shares_address(given, self.provider);
        let both_addressed = !self.environment.addresses.is_empty() && !named.addresses.is_empty();
        let environment = match () {
            () if both_addressed && !is_own(&self.environment) => Layer::default(),
            () if alone => self.environment.clone(),
            () => self.environment.scope(),
        };
        let mut layer = self.flags.clone().over(environment);
        if is_own(&layer) {
            layer.addresses.extend(named.addresses.iter().cloned());
        }
        layer.over(named)
    }
}

pub fn resolve(flags: Flags, environment: &Environment, rules: &[&str]) -> Result<Settings, ConfigError> {
    let default_path =
        environment.config_directory().map(|directory| directory.join("config.toml")).filter(|path| path.exists());
    let file = match flags.config.clone().or(environment.path("NOMADSCOPE_CONFIG")).or(default_path) {
        Some(path) => file::load(&path, environment, rules)?,
        None => ConfigFile::default(),
    };
    let read_only = flags.read_only || environment.switch("NOMADSCOPE_READ_ONLY")?.unwrap_or(false);
    let (picked, no_nomad) = (flags.cluster.clone(), flags.no_nomad);
    let (nomad_flags, consul_flags) = flags.into_layers();
    let nomad = Given { provider: Provider::Nomad, flags: nomad_flags, environment: environment.nomad()? };
    let consul = Given { provider: Provider::Consul, flags: consul_flags, environment: environment.consul()? };

    let chosen = choose(file.clusters, &picked, if no_nomad { &consul } else { &nomad })?;
    let alone = chosen.len() == 1;
    if !alone && [&nomad, &consul].iter().any(|given| given.flags.has_credentials_or_address()) {
        return Err(ConfigError("connection flags need one cluster: add --cluster NAME".into()));
    }
    let (mut clusters, proxies) = (Vec::new(), ProxySettings::from_environment(environment));
    for named in chosen {
        let consul_only = no_nomad || (named.nomad.addresses.is_empty() && !named.consul.addresses.is_empty());
        let (nomad, consul) = (nomad.over(named.nomad, alone), consul.over(named.consul, alone));
        let consul = Layer { ask_clients: nomad.ask_clients, ..consul };
        let has_consul = !consul.addresses.is_empty() && (no_nomad || nomad.no_consul != Some(true));
        let cluster = ClusterSettings {
            name: named.name,
            nomad: (!consul_only).then(|| nomad.finish(Provider::Nomad, &proxies)).transpose()?,
            consul: has_consul.then(|| consul.finish(Provider::Consul, &proxies)).transpose()?,
            read_only: read_only || named.read_only,
            colour: named.colour,
            shared_variable: named.shared_variable,
        };
        if cluster.connections().next().is_some() {
            clusters.push(cluster);
        }
    }
    if clusters.is_empty() && !no_nomad {
        return Err(ConfigError("--no-consul leaves nothing to watch: the cluster has no Nomad address".into()));
    }
    if clusters.is_empty() {
        return Err(ConfigError("--no-nomad leaves nothing to watch: set CONSUL_HTTP_ADDR or --consul-address".into()));
    }
    Ok(Settings {
        clusters,
        tunings: file.tunings,
        notify: file.notify,
        quoting: file.quoting,
        keys: file.keys,
        state_directory: environment.state_directory(),
        user: environment.user().into(),
        editor: environment.get("VISUAL").or_else(|| environment.get("EDITOR")),
        only_plans: false,
    })
}

fn choose(mut chosen: Vec<NamedCluster>, names: &[String], given: &Given) -> Result<Vec<NamedCluster>, ConfigError> {
    let known = || chosen.iter().map(|cluster| &*cluster.name);
    let is_all = |name: &String| name == "*" && !chosen.is_empty();
    if let Some(unknown) = names.iter().find(|name| !is_all(name) && !known().any(|own| own == *name)) {
        let others = if chosen.is_empty() { "none".to_owned() } else { listed(known(), 10) };
        let hint = nearest(unknown, known());
        return Err(ConfigError(format!("no cluster is named {unknown:?}{hint}; the config file has {others}")));
    }
    if !names.is_empty() {
        chosen.retain(|cluster| names.iter().any(|name| name == "*" || cluster.name == name.as_str()));
    } else if let Some(addressed) = given.addressed() {
        // An address that the file knows means that cluster, so that its `read_only` cannot be bypassed by accident.
        chosen.retain(|cluster| {
            let own = if given.provider == Provider::Nomad { &cluster.nomad } else { &cluster.consul };
            own.shares_address(addressed, given.provider)
        });
    }
    if chosen.is_empty() {
        chosen.push(NamedCluster { name: UNNAMED_CLUSTER.into(), ..NamedCluster::default() });
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;
    use crate::config::{Connection, TokenSource};

    const FILE: &str = "[[cluster]]\nname = 'prod'\naddress = ['https://p1:4646', 'https://p2:4646']\n\
        token_env = 'PROD'\nread_only = true\n[[cluster]]\nname = 'lab'\naddress = 'lab'\n";

    fn with_file(mut flags: Flags, variables: &[(&str, &str)]) -> Result<Vec<ClusterSettings>, ConfigError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, FILE).unwrap();
        flags.config = Some(file.path().into());
        let environment = variables.iter().copied().chain([("PROD", "prod-token")]).collect();
        resolve(flags, &environment, &[]).map(|settings| settings.clusters)
    }

    fn token(connection: Option<&Connection>) -> Option<&str> {
        match connection?.token.as_ref()? {
            TokenSource::Literal(token) => Some(token.expose_secret()),
            TokenSource::File(path) => path.to_str(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_flag_beats_the_environment() {
        let flags = Flags { address: vec!["flag".into()], namespace: Some("*".into()), ..Flags::default() };
        let variables =
            [("NOMAD_ADDR", "env"), ("NOMAD_TOKEN", "t\r"), ("NOMAD_NAMESPACE", "a"), ("NOMAD_REGION", "eu")];
        let cluster = resolve(flags, &variables.into_iter().collect(), &[]).unwrap().clusters.remove(0);
        let nomad = cluster.nomad.as_ref().unwrap();
        assert_eq!(nomad.addresses[0].to_string(), "http://flag:4646");
        assert_eq!((token(Some(nomad)), &nomad.namespace, nomad.site.as_deref()), (Some("t"), &None, Some("eu")));
        assert!(cluster.consul.is_none());
    }

    #[test]
    fn one_token_is_not_sent_to_several_clusters() {
        let clusters = with_file(Flags::default(), &[("NOMAD_TOKEN", "stray")]).unwrap();
        assert_eq!(clusters.iter().map(|c| token(c.nomad.as_ref())).collect::<Vec<_>>(), [Some("prod-token"), None]);
        let flags = Flags { token: Some("stray".into()), ..Flags::default() };
        assert!(with_file(flags, &[]).unwrap_err().to_string().contains("--cluster"));
    }

    #[test]
    fn another_clusters_environment_is_ignored() {
        let flags = Flags { cluster: vec!["lab".into()], ..Flags::default() };
        let clusters = with_file(flags, &[("NOMAD_ADDR", "elsewhere"), ("NOMAD_TOKEN", "stray")]).unwrap();
        let nomad = clusters[0].nomad.as_ref().unwrap();
        assert_eq!((nomad.addresses[0].to_string().as_str(), token(Some(nomad))), ("http://lab:4646", None));
    }

    #[test]
    fn a_known_address_brings_its_cluster_and_an_unknown_one_gets_no_token() {
        let known = with_file(Flags::default(), &[("NOMAD_ADDR", "HTTPS://P2:4646/ui")]).unwrap();
        assert_eq!((&*known[0].name, known[0].read_only, known.len()), ("prod", true, 1));
        let unknown = with_file(Flags::default(), &[("NOMAD_ADDR", "elsewhere")]).unwrap();
        assert_eq!((&*unknown[0].name, token(unknown[0].nomad.as_ref())), ("default", None));
    }

    #[test]
    fn consul_variables_follow_its_cli() {
        let variables = [
            ("CONSUL_HTTP_ADDR", "c:8501"),
            ("CONSUL_HTTP_SSL", "true"),
            ("CONSUL_HTTP_SSL_VERIFY", "false"),
            ("CONSUL_HTTP_TOKEN", "loses"),
            ("CONSUL_HTTP_TOKEN_FILE", "/wins"),
        ];
        let flags = Flags { no_nomad: true, ..Flags::default() };
        let cluster = resolve(flags, &variables.into_iter().collect(), &[]).unwrap().clusters.remove(0);
        let consul = cluster.consul.as_ref().unwrap();
        assert_eq!(consul.addresses[0].to_string(), "https://c:8501");
        assert_eq!((token(Some(consul)), consul.tls.skip_verify, cluster.nomad.is_none()), (Some("/wins"), true, true));
    }

    #[test]
    fn consul_is_left_out_on_purpose_unless_a_flag_names_it() {
        let variables = [("CONSUL_HTTP_ADDR", "c"), ("NOMADSCOPE_NO_CONSUL", "true")].into_iter().collect();
        let cluster = |flags| resolve(flags, &variables, &[]).unwrap().clusters.remove(0);
        let (without, with) =
            (cluster(Flags::default()), cluster(Flags { consul_address: vec!["c".into()], ..Flags::default() }));
        assert!(without.consul.is_none() && without.nomad.unwrap().no_consul);
        assert!(with.consul.is_some() && !with.nomad.unwrap().no_consul);
    }
}
