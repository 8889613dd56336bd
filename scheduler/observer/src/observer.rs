//! Runs the watches, and then each source at its own pace.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use kube::{Client, Config};
use stowage_cluster::{Cluster, Event};
use stowage_model::Model;
use stowage_policy::Rules;
use tokio::{
    runtime::Builder,
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    BadSettings, Monitor, Prometheus, Settings, SourceChoice, describe,
    devices::Devices,
    health::WATCHES,
    protobuf::pod_client,
    signals::SignalReader,
    sources::{Kubelets, MeasuredPods, MetricSource, MetricsApi},
    watch::{Namespaces, Nodes, Pods, mirror},
};

/// How long a start waits for sources that are slow to answer.
const FIRST_ROUND: Duration = Duration::from_secs(12);
/// In a large cluster pods are read less often than nodes: this many a second, and at least once a minute.
const PODS_PER_SECOND: f64 = 2500.0;
const MANY_PODS: usize = 10_000;
const SLOWEST_POD_ROUND: Duration = Duration::from_secs(60);

/// The model that observations go to.
pub trait Sink: Send + Sync {
    fn feed(&self, events: Vec<Event>);
    /// The same, but it leaves the nodes whose pods were only measured to the next [`Self::feed`].
    fn feed_part(&self, events: Vec<Event>);
    /// A copy, to be dropped before the next [`Self::feed`].
    fn cluster(&self) -> Cluster;
    /// Whether anyone holds such a copy.
    fn is_being_read(&self) -> bool;
}

pub struct Observer {
    config: Config,
    client: Client,
    /// A connection is served by the thread that opened it, so this shares none with the other.
    pod_client: Client,
    sink: Arc<dyn Sink>,
    monitor: Monitor,
    interval: Duration,
    prometheus: Option<Prometheus>,
    /// Best first.
    sources: Vec<Box<dyn MetricSource>>,
    /// Whether the last of them is asked only while no other works.
    has_last_resort: bool,
}

impl Observer {
    pub fn new(
        config: Config,
        settings: &Settings,
        sink: Arc<dyn Sink>,
        monitor: Monitor,
    ) -> Result<Self, BadSettings> {
        let devices = Devices::new(settings.virtual_devices.as_deref())?;
        let prometheus =
            settings.prometheus.clone().map(|own| Prometheus::new(own, &devices)).transpose()?;
        let client = Client::try_from(config.clone())?;
        let wants = |choice| settings.source == choice || settings.source == SourceChoice::Auto;
        // From outside the cluster, nodes' addresses may belong to other machines.
        let has_last_resort = settings.source == SourceChoice::Auto
            && Config::incluster().is_ok_and(|own| own.cluster_url == config.cluster_url);

        let mut sources: Vec<Box<dyn MetricSource>> = Vec::new();
        match &prometheus {
            Some(prometheus) if wants(SourceChoice::Prometheus) => {
                sources.push(Box::new(prometheus.clone()))
            }
            None if settings.source == SourceChoice::Prometheus => {
                return Err(BadSettings::NoPrometheus);
            }
            _ => {}
        }
        if wants(SourceChoice::MetricsServer) {
            sources.push(Box::new(MetricsApi {
                client: client.clone(),
                optional: !sources.is_empty(),
            }));
        }
        if settings.source == SourceChoice::Kubelet || has_last_resort {
            sources.push(Box::new(Kubelets::new(config.clone(), &settings.kubelet, devices)?));
        }
        Ok(Self {
            pod_client: pod_client(&Client::try_from(config.clone())?),
            config,
            client,
            sink,
            monitor,
            interval: settings.interval,
            prometheus,
            sources,
            has_last_resort,
        })
    }

    /// For a client with other settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn prometheus(&self) -> Option<&Prometheus> {
        self.prometheus.as_ref()
    }

    /// Runs until it is dropped. `loaded` is called once the watches are applied and each source was tried.
    ///
    /// With `pods_after`, the pods of a large cluster are first measured once it is cancelled, and are not waited for.
    pub async fn run(
        &self,
        models: watch::Receiver<Arc<Model>>,
        rules: watch::Receiver<Arc<Rules>>,
        pods_after: Option<CancellationToken>,
        loaded: impl FnOnce(),
    ) {
        let (client, sink, monitor) = (&self.client, &*self.sink, &self.monitor);
        let _pod_watch = self.watch_pods(models);
        let measure = async {
            while !WATCHES.iter().all(|feed| monitor.has_worked(feed)) {
                sleep(Duration::from_millis(5)).await;
            }
            // Each loop drops its sender after its first round.
            let (tried, mut all_tried) = watch::channel(());
            let nodes = join_all(
                (0..self.sources.len()).map(|index| self.measure_nodes(index, tried.clone())),
            );
            let (pods, signals) =
                (self.measure_pods(pods_after, tried.clone()), self.read_signals(rules, tried));
            tokio::join!(nodes, pods, signals, async {
                let _ = timeout(FIRST_ROUND, all_tried.changed()).await;
                loaded();
            });
        };
        tokio::join!(
            mirror(Nodes, client, sink, monitor),
            mirror(Namespaces, client, sink, monitor),
            measure
        );
    }

    /// On a thread of its own, until the guard is dropped.
    fn watch_pods(&self, mut models: watch::Receiver<Arc<Model>>) -> DropGuard {
        let (client, sink, monitor) =
            (self.pod_client.clone(), self.sink.clone(), self.monitor.clone());
        let stop = CancellationToken::new();
        let watch = stop.clone().run_until_cancelled_owned(async move {
            // Specs are not kept, so another model means another list.
            loop {
                let pods = Pods(Default::default(), models.borrow_and_update().clone());
                tokio::select! {
                    () = mirror(pods, &client, &*sink, &monitor) => {}
                    Ok(()) = models.changed() => {}
                }
            }
        });
        let monitor = self.monitor.clone();
        std::thread::spawn(move || {
            let run = || {
                Builder::new_current_thread().enable_all().build().map(|own| own.block_on(watch))
            };
            // Measurements go on without this thread, so its end must not pass for a quiet cluster.
            match catch_unwind(AssertUnwindSafe(run)) {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => monitor.report("pods", Err(describe(&error))),
                Err(_) => monitor.report("pods", Err("internal fault".into())),
            }
        });
        stop.drop_guard()
    }

    /// Returns once a watch has failed without ever having worked, and says why.
    pub async fn failure_to_start(&self) -> String {
        loop {
            let health = self.monitor.health();
            let failed = health
                .feeds()
                .find(|(name, feed)| WATCHES.contains(name) && feed.last_success.is_none());
            if let Some((name, feed)) = failed {
                return format!("cannot list {name}: {}", feed.problems.join("; "));
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn measure_nodes(&self, index: usize, tried: watch::Sender<()>) {
        let (source, others) = (&self.sources[index], &self.sources[..index]);
        let is_last_resort = self.has_last_resort && index + 1 == self.sources.len();
        let states = || others.iter().map(|other| self.monitor.works(&other.source().to_string()));
        while is_last_resort && states().next() == Some(None) {
            sleep(Duration::from_millis(20)).await;
        }
        let name = source.source().to_string();
        let mut tried = Some(tried);
        loop {
            let next = Instant::now() + self.interval;
            let is_spared = is_last_resort && states().any(|works| works == Some(true));
            let outcome = if is_spared { Ok(None) } else { source.read_nodes(&*self.sink).await };
            match outcome.transpose() {
                Some(outcome) => self.monitor.report(&name, outcome),
                None => self.monitor.retain(|feed| feed != name),
            }
            tried.take();
            sleep_until(next).await;
        }
    }

    async fn measure_pods(&self, after: Option<CancellationToken>, tried: watch::Sender<()>) {
        let mut tried = Some(tried);
        if let Some(after) = after.filter(|_| self.sink.cluster().pod_count() > MANY_PODS) {
            tried.take();
            after.cancelled().await;
        }
        loop {
            let started = Instant::now();
            let measured = MeasuredPods::new(self.sink.clone());
            for source in &self.sources {
                let name = source.source().to_string();
                // A source that is down would hold up the next, and has been reported already.
                if self.monitor.works(&name) == Some(false) {
                    continue;
                }
                let feed = format!("{name} pods");
                match source.read_pods(&measured).await {
                    Err(error) if self.monitor.works(&name) == Some(true) => {
                        self.monitor.report(&feed, Err(error))
                    }
                    _ => self.monitor.retain(|known| known != feed),
                }
                measured.flush();
            }
            tried.take();
            let pause = Duration::from_secs_f64(measured.count() as f64 / PODS_PER_SECOND)
                .min(SLOWEST_POD_ROUND);
            drop(measured);
            sleep_until(started + pause.max(self.interval)).await;
        }
    }

    async fn read_signals(&self, mut rules: watch::Receiver<Arc<Rules>>, tried: watch::Sender<()>) {
        let mut reader = SignalReader::new(self.prometheus.as_ref(), &*self.sink, &self.monitor);
        let mut tried = Some(tried);
        loop {
            let next = Instant::now() + self.interval;
            let signals = rules.borrow_and_update().signals.clone();
            let round = async {
                reader.read(&signals).await;
                tried.take();
                sleep_until(next).await;
            };
            tokio::select! {
                () = round => {}
                Ok(_) = rules.wait_for(|rules| rules.signals != signals) => {}
            }
        }
    }
}
