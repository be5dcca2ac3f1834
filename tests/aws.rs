//! The AWS side of the platform, over real HTTP against the local stack's AWS endpoints.

use std::sync::Arc;
use std::time::Duration;

use settlehook::local::server::{self, Options};
use shared::engine::settings::Settings;
use shared::platform::aws::{Aws, AwsSecretStore, Bucket, Sqs};
use shared::platform::blobs::{Blobs, Link};
use shared::platform::host::Host;
use shared::platform::log::Logger;
use shared::platform::queue::{Outgoing, Queue, Queues};
use shared::platform::secrets::{ExposeSecret, SecretStore};
use shared::platform::store::{Item, Key, Store};
use shared::rules::secret_reference::Service;

use crate::world::memory::Lines;

#[tokio::test]
async fn the_aws_adapters_reach_the_table_the_queues_the_bucket_and_the_secrets() {
    let (folder, loopback) = (tempfile::tempdir().unwrap(), ([127, 0, 0, 1], 0).into());
    let host = Host { log: Logger::new(Arc::new(Lines::default())), ..Host::system().unwrap() };
    let settings = Settings::parse("").unwrap();
    let options = Options {
        settings,
        data: folder.path(),
        listen: loopback,
        aws_listen: Some(loopback),
        sandbox: false,
        admin_key: None,
        host: host.clone(),
    };
    let running = server::start(options).await.unwrap();
    let aws = Aws::stand_in(running.aws_url.as_ref().unwrap(), host);

    let (store, key) = (Store::new(&aws, "settlehook".into()), Key::new("a", "b"));
    store.put(Item::new(&key, &"₹")).await.unwrap();
    assert_eq!(running.stack.store.get_doc::<String>(&key).await.unwrap().unwrap(), "₹");

    let sqs =
        Sqs::new(&aws, |name| (name == "SETTLEHOOK_OUTPUT_QUEUE_URL").then(|| "http://127.0.0.1/0/output".into()));
    for delay_s in [0, 900] {
        sqs.send(Queue::Output, Outgoing { delay: Duration::from_secs(delay_s), .."m".to_owned().into() })
            .await
            .unwrap();
    }
    assert_eq!(sqs.backlog(Queue::Output).await.unwrap(), 1);
    assert!(sqs.backlog(Queue::Work).await.unwrap_err().to_string().contains("SETTLEHOOK_WORK_QUEUE_URL is not set"));

    let bucket = Bucket::new(&aws, "bucket");
    let blob = bucket.keep(vec![0xff; 3 << 20].into(), None).await.unwrap();
    assert!(bucket.load(&blob).await.unwrap() == vec![0xff; 3 << 20]);
    assert_eq!(bucket.get_part(&blob, 5..7).await.unwrap().unwrap(), vec![0xff; 2]);
    assert!(
        bucket
            .link(&blob, Link::Put { size: 7 }, Duration::from_secs(60))
            .unwrap()
            .contains("X-Amz-SignedHeaders=content-length%3Bhost")
    );
    bucket.delete(&blob).await.unwrap();
    assert_eq!(bucket.get(&blob).await.unwrap(), None);

    running.data.secrets.put(Service::Ssm, "/stage/name", &"value".into()).await.unwrap();
    let secrets = AwsSecretStore { aws, ssm_prefix: "/stage/".into() };
    for (service, name) in
        [(Service::Ssm, "name"), (Service::Ssm, "/stage/name"), (Service::SecretsManager, "/stage/name")]
    {
        assert_eq!(secrets.get(service, name).await.unwrap().unwrap().expose_secret(), "value");
        assert!(secrets.get(service, "absent").await.unwrap().is_none());
    }
}
