//! What a function runs on. Ingest needs the [`Platform`] alone; the rest add the table and make a [`Stack`].

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::deliveries::egress::{Egress, Guarded, SystemResolver};
use crate::deliveries::fan_out::Subscriptions;
use crate::error::{Code, Result};
use crate::platform::aws::{Aws, AwsSecretStore, Bucket, Sqs, required_env};
use crate::platform::blobs::Blobs;
use crate::platform::host::Host;
use crate::platform::queue::Queues;
use crate::platform::secrets::{CACHED, ExposeSecret, Reference, Secrets, Service};
use crate::platform::{env, lock};
use crate::settings::Settings;
use crate::store::Store;

#[derive(Clone)]
pub struct Platform {
    pub settings: Arc<Settings>,
    pub host: Host,
    pub secrets: Arc<Secrets>,
    pub queues: Arc<dyn Queues>,
    pub blobs: Arc<dyn Blobs>,
}

impl Platform {
    pub async fn from_env() -> Result<Self> {
        Self::on(&Aws::from_env(Host::system()?)?).await
    }

    async fn on(aws: &Aws) -> Result<Self> {
        let ssm_prefix = env("SETTLEHOOK_SSM_PREFIX").unwrap_or_default();
        let secrets = Secrets::new(Arc::new(AwsSecretStore { aws: aws.clone(), ssm_prefix }), aws.host.clone());
        let config = reference_in("SETTLEHOOK_CONFIG")?;
        let mut settings = Settings::parse(secrets.get(&config, CACHED).await?.expose_secret())?;
        settings.payouts.paused |= env("SETTLEHOOK_PAYOUTS_PAUSED").is_some_and(|value| value != "false");
        Ok(Self {
            settings: Arc::new(settings),
            host: aws.host.clone(),
            secrets: Arc::new(secrets),
            queues: Arc::new(Sqs::from_env(aws)),
            blobs: Arc::new(Bucket::new(aws, &required_env("SETTLEHOOK_BUCKET")?)),
        })
    }
}

pub struct Stack {
    pub platform: Platform,
    pub store: Store,
    /// Keeps this stack's payout ids apart from another's. It must survive a restore into a new table.
    pub deployment: String,
    /// The key under which endpoints' secrets are stored.
    pub sealing_key: Reference,
    pub egress: Arc<dyn Egress>,
    /// For `lambda:` job handlers.
    pub aws: Option<Aws>,
    /// False for the local stack.
    pub is_deployed: bool,
    pub(crate) subscriptions: Subscriptions,
    /// By source: whether it has claims of format 1.
    pub(crate) has_format_1_claims: Learnt,
    /// By source: whether the table says that it has had a live event.
    pub(crate) is_marked_live: Learnt,
}

impl Stack {
    pub const SEALING_KEY_NAME: &str = "sealing-key";

    pub fn new(platform: Platform, store: Store, deployment: String) -> Self {
        let allowed = &platform.settings.deliveries.allow_networks;
        Self {
            egress: Arc::new(Guarded::new(allowed, Arc::new(SystemResolver), platform.host.http.clone())),
            sealing_key: Reference::Stored(Service::Ssm, Self::SEALING_KEY_NAME.into()),
            aws: None,
            is_deployed: false,
            subscriptions: Subscriptions::default(),
            has_format_1_claims: Learnt::default(),
            is_marked_live: Learnt::default(),
            platform,
            store,
            deployment,
        }
    }

    pub async fn from_env() -> Result<Self> {
        let aws = Aws::from_env(Host::system()?)?;
        let table = required_env("SETTLEHOOK_TABLE")?;
        let deployment = env("SETTLEHOOK_DEPLOYMENT").unwrap_or_else(|| table.clone());
        let mut stack = Self::new(Platform::on(&aws).await?, Store::new(&aws, table), deployment);
        if env(SEALING_KEY).is_some() {
            stack.sealing_key = reference_in(SEALING_KEY)?;
        }
        stack.aws = Some(aws);
        stack.is_deployed = true;
        Ok(stack)
    }
}

/// Answers that an instance works out once and then keeps.
#[derive(Default)]
pub(crate) struct Learnt(Mutex<HashMap<String, Arc<OnceCell<bool>>>>);

impl Learnt {
    pub async fn or_learn(&self, name: &str, learning: impl Future<Output = Result<bool>>) -> Result<bool> {
        let answer = lock(&self.0).entry(name.into()).or_default().clone();
        answer.get_or_try_init(|| learning).await.copied()
    }
}

const SEALING_KEY: &str = "SETTLEHOOK_SEALING_KEY";

fn reference_in(variable: &str) -> Result<Reference> {
    required_env(variable)?.try_into().map_err(|why| Code::InvalidSettings.because(format!("{variable}: {why}")))
}

impl Deref for Stack {
    type Target = Platform;

    fn deref(&self) -> &Platform {
        &self.platform
    }
}
