//! Jobs. Of the environment and the driver's settings, only what `Settings` names is kept.

use super::dependencies::{Connect, Settings, VolumeRequest};
use super::placement::{EphemeralDisk, Network, TaskResources, is_named, placement};
use super::policies::{Migrate, Reschedule, Update, nanos};
use super::template::WireTemplate;
use crate::client::api::nomad::prelude::*;

/// A row of the list, or a whole job.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireJob {
    #[serde(rename = "ID")]
    id: Text,
    name: Text,
    namespace: Text,
    region: Text,
    r#type: Text,
    status: Text,
    stop: bool,
    #[serde(rename = "ParentID")]
    parent_id: Text,
    stable: bool,
    periodic: Option<FlagOrBlock>,
    parameterized_job: Option<FlagOrBlock>,
    dispatched: bool,
    multiregion: Option<IgnoredAny>,
    pub version: u64,
    create_index: u64,
    job_modify_index: u64,
    submit_time: i64,
    consul_namespace: Text,
    meta: Map<Text>,
    task_groups: List<WireGroup>,
    datacenters: List<Text>,
    node_pool: Text,
    version_tag: Option<VersionTag>,
    update: OrEmpty<Update>,
    constraints: List<WireConstraint>,
    #[serde(rename = "UI")]
    ui: OrEmpty<Ui>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Ui {
    links: List<UiLink>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct UiLink {
    label: Redacted,
    url: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct VersionTag {
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Scaling {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireCheck {
    name: Redacted,
    on_update: Text,
    interval: i64,
    timeout: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireConstraint {
    l_target: Text,
    operand: Text,
    r_target: Redacted,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Lifecycle {
    hook: Text,
    sidecar: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct RestartPolicy {
    render_templates: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CsiPlugin {
    #[serde(rename = "ID")]
    id: Text,
}

impl WireTask {
    fn spec(&self, network: Option<&Network>) -> TaskSpec {
        let (Settings { image, network_mode, dns_servers, ports, .. }, resources) = (&self.config, &self.resources.0);
        let is_container = matches!(&*self.driver, "docker" | "podman");
        let Capacity { cpu, memory, .. } = resources.capacity();
        let of_group = network.into_iter().flat_map(|network| &network.dns.0.servers.0);
        TaskSpec {
            name: self.name.clone(),
            driver: self.driver.clone(),
            image: image.clone(),
            cpu,
            memory,
            memory_limit: resources.memory_limit(),
            network: match (&**network_mode, network.map_or("", |network| &network.mode)) {
                ("", "" | "host") if is_container => NetworkMode::Container("bridge".into()),
                ("host", _) | ("", "" | "host") => NetworkMode::Host,
                ("", mode) => NetworkMode::Group(mode.into()),
                (mode, _) => NetworkMode::Container(mode.into()),
            },
            dns_servers: if dns_servers.is_empty() { of_group.cloned().collect() } else { dns_servers.clone() },
            published_ports: ports.clone().unwrap_or_else(|| network.into_iter().flat_map(Network::labels).collect()),
            leaves_group_network: !network_mode.is_empty()
                && network.is_some_and(|network| !matches!(&*network.mode, "" | "host")),
            addresses: self.env.addresses.clone(),
            csi_plugin: self.csi_plugin.0.id.clone().non_empty(),
            has_actions: !self.actions.0.is_empty(),
        }
    }

    fn templates(&self) -> impl Iterator<Item = Template> {
        let renders_on_restart = self.restart_policy.0.render_templates;
        self.templates
            .0
            .iter()
            .filter_map(|each| each.summarize(&self.name))
            .map(move |each| Template { renders_on_restart, ..each })
    }
}

/// The list has a boolean where the job has the block itself.
#[derive(Deserialize)]
#[serde(untagged)]
enum FlagOrBlock {
    Flag(bool),
    Block(Periodic),
}

/// A `parameterized` block has none of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Periodic {
    enabled: bool,
    spec: Text,
    specs: List<Text>,
    time_zone: Text,
    prohibit_overlap: bool,
}

impl FlagOrBlock {
    fn into_schedule(self) -> Option<Schedule> {
        let Self::Block(Periodic { enabled, spec, specs, time_zone, prohibit_overlap }) = self else { return None };
        let crons = spec.non_empty().into_iter().chain(specs.0).collect();
        Some(Schedule { crons, time_zone, enabled, prohibit_overlap })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireGroup {
    name: Text,
    count: u64,
    shutdown_delay: Option<i64>,
    consul: OrEmpty<ConsulBlock>,
    meta: Map<Text>,
    services: List<WireService>,
    tasks: List<WireTask>,
    constraints: List<WireConstraint>,
    volumes: Map<OrEmpty<VolumeRequest>>,
    networks: List<Network>,
    ephemeral_disk: OrEmpty<EphemeralDisk>,
    update: OrEmpty<Update>,
    migrate: Option<Migrate>,
    reschedule_policy: Option<Reschedule>,
    scaling: OrEmpty<Scaling>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ConsulBlock {
    namespace: Text,
    partition: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireTask {
    name: Text,
    driver: Text,
    user: Text,
    config: Settings,
    env: Settings,
    vault: Option<IgnoredAny>,
    #[serde(rename = "CSIPluginConfig")]
    csi_plugin: OrEmpty<CsiPlugin>,
    kill_timeout: i64,
    shutdown_delay: i64,
    lifecycle: OrEmpty<Lifecycle>,
    resources: OrEmpty<TaskResources>,
    constraints: List<WireConstraint>,
    templates: List<WireTemplate>,
    restart_policy: OrEmpty<RestartPolicy>,
    consul: OrEmpty<ConsulBlock>,
    meta: Map<Text>,
    services: List<WireService>,
    actions: List<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireService {
    name: Text,
    provider: Text,
    port_label: Text,
    address: Text,
    address_mode: Text,
    cluster: Text,
    on_update: Text,
    checks: List<WireCheck>,
    connect: OrEmpty<Connect>,
}

impl WireGroup {
    fn dependencies(&self) -> Vec<Dependency> {
        let mut all: Vec<Dependency> = self.volumes.0.values().filter_map(|volume| volume.0.dependency()).collect();
        all.extend(self.services.0.iter().flat_map(|service| service.connect.0.upstreams()));
        for task in &self.tasks.0 {
            all.extend(task.config.services.iter().chain(&task.env.services).cloned());
            all.extend(task.templates.0.iter().flat_map(WireTemplate::dependencies));
            all.extend(task.vault.map(|_| Dependency::Vault));
        }
        all.sort();
        all.dedup();
        all
    }
}

impl WireJob {
    fn stub(&self) -> Job {
        let is_set = |field: &Option<FlagOrBlock>| !matches!(field, None | Some(FlagOrBlock::Flag(false)));
        Job {
            key: Key::new(&self.namespace, &self.id),
            kind: self.r#type.clone().into(),
            status: self.status.clone().into(),
            stopped: self.stop,
            is_parent: is_set(&self.periodic) || (is_set(&self.parameterized_job) && !self.dispatched),
            parent: self.parent_id.clone().non_empty(),
            create_index: self.create_index,
            spec_index: self.job_modify_index,
            submitted: Time::from_nanos(self.submit_time),
        }
    }

    fn group(&self, group: &WireGroup) -> Group {
        let owners = std::iter::once(None).chain(group.tasks.0.iter().map(Some));
        let services = owners.flat_map(|task| {
            let scope = Scope { job: self, group, task };
            task.map_or(&group.services, |task| &task.services).0.iter().flat_map(move |service| {
                let declared = scope.declare(service);
                let sidecar = service.connect.0.has_sidecar().then(|| declared.sidecar());
                std::iter::once(declared).chain(sidecar)
            })
        });
        let tasks = || group.tasks.0.iter();
        let constraints =
            self.constraints.0.iter().chain(&group.constraints.0).chain(tasks().flat_map(|task| &task.constraints.0));
        let asks_for_plugins = constraints.clone().any(|each| each.l_target.contains("plugins.cni.version"));
        let placement = Placement {
            is_distinct_in_job: self
                .constraints
                .0
                .iter()
                .any(|each| each.operand == "distinct_hosts" && each.r_target.0 != "false"),
            ..placement(
                &group.networks.0,
                asks_for_plugins,
                tasks().map(|task| &task.resources.0),
                group.volumes.0.values().map(|each| &each.0),
            )
        };
        let constraint = |wire: &WireConstraint| Constraint {
            target: wire.l_target.clone(),
            operand: wire.operand.clone(),
            value: wire.r_target.0.clone(),
        };
        Group {
            has_other_needs: !group.volumes.0.is_empty() || !placement.not_modelled.is_empty(),
            stopping_time: tasks()
                .map(|task| nanos(task.kill_timeout.saturating_add(task.shutdown_delay)))
                .max()
                .unwrap_or_default(),
            poststop: tasks()
                .filter(|task| task.lifecycle.0.hook == "poststop")
                .map(|task| task.name.clone())
                .collect(),
            lifecycle_tasks: tasks()
                .filter(|task| !task.lifecycle.0.hook.is_empty())
                .map(|task| task.name.clone())
                .collect(),
            sidecars: tasks().filter(|task| task.lifecycle.0.sidecar).map(|task| task.name.clone()).collect(),
            update: group.update.0.policy(&self.update.0),
            migrate: group.migrate.as_ref().map(Into::into).unwrap_or_default(),
            is_never_rescheduled: group.reschedule_policy.as_ref().is_some_and(Reschedule::allows_none),
            is_autoscaled: group.scaling.0.enabled,
            dependencies: group.dependencies(),
            users: tasks().filter_map(|task| task.user.clone().non_empty()).collect(),
            configuration: tasks()
                .flat_map(|task| task.templates.0.iter().filter_map(|each| each.configuration(&task.name)))
                .collect(),
            resources: Capacity::of_tasks(tasks().map(|task| {
                let (lifecycle, resources) = (&task.lifecycle.0, &task.resources.0);
                (&*lifecycle.hook, lifecycle.sidecar, resources.capacity())
            })) + group.ephemeral_disk.0.capacity(),
            placement: Some(placement),
            drivers: tasks().map(|task| task.driver.clone()).collect(),
            tasks: tasks().map(|task| task.spec(group.networks.0.first())).collect(),
            constraints: constraints.map(constraint).collect(),
            hides_waits: group.tasks.0.len() > 1 && tasks().any(|task| !task.templates.0.is_empty()),
            name: group.name.clone(),
            count: group.count,
            shutdown_delay: nanos(group.shutdown_delay.unwrap_or(0)),
            services: services.collect(),
            templates: tasks().flat_map(|task| Scope { job: self, group, task: Some(task) }.templates()).collect(),
        }
    }
}

/// Where in a job something is declared.
#[derive(Clone, Copy)]
struct Scope<'a> {
    job: &'a WireJob,
    group: &'a WireGroup,
    task: Option<&'a WireTask>,
}

impl<'a> Scope<'a> {
    fn declare(self, service: &WireService) -> DeclaredService {
        let host_only = self.task.is_none_or(|task| matches!(&*task.driver, "raw_exec" | "exec" | "java"));
        let provider = if service.provider == "nomad" { Provider::Nomad } else { Provider::Consul };
        let checks = || service.checks.0.iter();
        let is_ignored = |check: &&WireCheck| {
            check.on_update == "ignore" || (check.on_update.is_empty() && service.on_update == "ignore")
        };
        DeclaredService {
            check_names: checks().map(|check| check.name.0.clone()).collect(),
            ignored_checks: checks().filter(is_ignored).map(|check| check.name.0.clone()).collect(),
            check_period: checks()
                .map(|check| nanos(check.interval.saturating_add(check.timeout)))
                .max()
                .unwrap_or_default(),
            name: self.expand(&service.name),
            pattern: service.name.clone(),
            provider,
            task: self.task.map(|task| task.name.clone()),
            port_label: service.port_label.clone(),
            has_checks: !service.checks.0.is_empty(),
            is_sidecar: false,
            addressing: match &*service.address_mode {
                _ if !service.address.is_empty() => Addressing::Explicit,
                "host" => Addressing::Host,
                "auto" | "" if host_only => Addressing::Host,
                "auto" | "" => Addressing::HostOrDriver,
                _ => Addressing::Inner,
            },
            in_other_consul: provider == Provider::Consul && (is_named(&service.cluster) || self.has_own_consul()),
        }
    }

    fn templates(self) -> impl Iterator<Item = Template> {
        self.task.into_iter().flat_map(WireTask::templates).map(move |mut template| {
            if self.has_own_consul() && template.queries.iter().any(|query| query.provider == Provider::Consul) {
                template.opaque = Some("templates that read another Consul namespace or partition".into());
            }
            template
        })
    }

    fn has_own_consul(self) -> bool {
        let mut blocks = self.task.map(|task| &task.consul.0).into_iter().chain([&self.group.consul.0]);
        is_named(&self.job.consul_namespace)
            || blocks.any(|block| is_named(&block.namespace) || is_named(&block.partition))
    }

    /// Fills in the variables that do not depend on the node or the allocation.
    fn expand(self, text: &Text) -> Text {
        let mut pieces = text.split("${");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.variable(name)?, rest))) {
                Some((value, rest)) => expanded.extend([&**value, rest]),
                None => expanded.extend(["${", piece]),
            }
        }
        expanded.into()
    }

    fn variable(self, name: &str) -> Option<&'a Text> {
        match name {
            "NOMAD_JOB_NAME" => Some(&self.job.name),
            "NOMAD_JOB_ID" => Some(&self.job.id),
            "NOMAD_NAMESPACE" => Some(&self.job.namespace),
            "NOMAD_REGION" => Some(&self.job.region),
            "NOMAD_GROUP_NAME" => Some(&self.group.name),
            "NOMAD_TASK_NAME" => self.task.map(|task| &task.name),
            _ => {
                let key = name.strip_prefix("NOMAD_META_")?;
                let mut metas = self.task.map(|task| &task.meta).into_iter().chain([&self.group.meta, &self.job.meta]);
                metas.find_map(|meta| meta.0.get(key))
            }
        }
    }
}

impl From<WireJob> for Job {
    fn from(wire: WireJob) -> Self {
        wire.stub()
    }
}

/// A webhook's URL has its secret in the path, where no name marks it.
fn shown_url(url: &str) -> Text {
    mask_uuids(&mask_random_words(&redact_link(url)), |_| false)
}

impl From<WireJob> for Spec {
    fn from(wire: WireJob) -> Self {
        let groups = wire.task_groups.0.iter().map(|group| wire.group(group)).collect();
        let region = if wire.multiregion.is_some() { Text::default() } else { wire.region.clone() };
        Self {
            job: wire.stub(),
            recording: wire.meta.0.get("nomadscope_recording").cloned(),
            links: wire.ui.0.links.0.into_iter().map(|link| (link.label.0, shown_url(&link.url))).collect(),
            version: wire.version,
            region,
            groups,
            datacenters: wire.datacenters.0,
            pool: wire.node_pool,
            version_tag: wire.version_tag.map(|tag| tag.name),
            schedule: wire.periodic.and_then(FlagOrBlock::into_schedule),
            stable: wire.stable,
            changes: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_expanded_as_far_as_the_job_settles_them() {
        let service = json!([{"Name": "${NOMAD_JOB_NAME}-${NOMAD_META_tier}-${node.unique.name}", "Provider": null}]);
        let task = json!({"Name": "t", "Driver": "docker", "Meta": {"tier": "gold"}, "Services": service});
        let group = json!({"Name": "g", "Services": service, "Tasks": [task], "ShutdownDelay": null, "Novelty": 1});
        let wire =
            json!({"Name": "api", "Meta": {"tier": "tin"}, "Periodic": {"Spec": "@daily"}, "TaskGroups": [group]});
        let spec = Spec::from(serde_json::from_value::<WireJob>(wire).unwrap());
        let declared: Vec<_> = spec.groups[0].services.iter().map(|each| (&*each.name, each.addressing)).collect();
        assert_eq!(
            declared,
            [
                ("api-tin-${node.unique.name}", Addressing::Host),
                ("api-gold-${node.unique.name}", Addressing::HostOrDriver)
            ]
        );
        assert!(spec.job.is_parent);
    }

    #[test]
    fn a_link_loses_a_secret_that_no_name_marks() {
        let url = "https://hooks.example/in/9f86d081884c7d659a2feaa0c55ad015?var-job=web";
        assert!(!shown_url(url).contains("9f86d081"));
        assert_eq!(shown_url("https://ping.example/0f861d70-d7cb-2876-c760-62bddce1edcb"), "https://ping.example/•••");
        let plain = "https://wiki.example/runbooks/orders-db?var-job=orders-db";
        assert_eq!(shown_url(plain), plain);
    }
}
