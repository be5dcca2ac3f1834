//! Files too large to pass through Lambda go straight to the bucket, by a URL that is signed for one size.

use std::time::Duration;

use jiff::Timestamp;
use platform::blobs::{Blobs, Link};
use platform::host::Host;
use platform::store::{Condition, Item, Key, Store, Write};
use rules::error::OrTransient;
use rules::ids::UploadId;
use rules::scope::Scope;
use rules::text::{check_name, check_text};
use rules::time::DAY;
use rules::{Code, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::job::File;
use crate::idempotency;
use crate::stack::Stack;

const MAX_UPLOAD_BYTES: u64 = 256 << 20;
const URL_LIFE: Duration = Duration::from_secs(900);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUpload {
    pub name: String,
    pub size: u64,
    pub content_type: Option<String>,
}

/// Where to send a file's bytes. `id` then goes in a job's `uploads`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UploadLink {
    pub id: UploadId,
    pub url: String,
    pub method: String,
    pub expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Upload {
    client: String,
    file: File,
}

fn key(id: &UploadId) -> Key {
    Key::new(format!("upload#{id}"), "upload")
}

/// A file that has a place in the bucket and nothing in it yet. The place is its own, so it can be deleted.
pub(super) fn place(host: &Host, NewUpload { name, size, content_type }: NewUpload) -> Result<File> {
    check_text("a file's name", &name, 255)?;
    content_type.iter().try_for_each(|kind| check_text("a file's content type", kind, 255))?;
    if size > MAX_UPLOAD_BYTES {
        return Err(Code::TooLarge.because(format!("{name} is larger than 256 MiB")));
    }
    Ok(File { name, content_type, size, blob: format!("35d/job{}", host.random_id()), error: None })
}

pub async fn begin(stack: &Stack, client: &str, new: NewUpload) -> Result<UploadLink> {
    let (id, now) = (idempotency::new_id::<UploadId>(&stack.host), stack.host.now());
    let mut upload = Upload { client: client.into(), file: place(&stack.host, new)? };
    let item = Item::new(&key(&id), &upload).versioned(1).expiring(Some(now + DAY));
    if !stack.store.write(&[Write::Put(item, Condition::Absent)]).await?.is_written() {
        // An earlier try made it, and its URL may be in use.
        let earlier = stack.store.get_doc(&key(&id)).await?;
        upload = earlier.ok_or("it has just been used").or_transient("making an upload")?;
    }
    let url = stack.blobs.link(&upload.file.blob, Link::Put { size: upload.file.size }, URL_LIFE)?;
    Ok(UploadLink { id, url, method: "PUT".into(), expires_at: now + URL_LIFE })
}

/// The uploaded file, and the write that uses the upload up.
pub(super) async fn take(store: &Store, blobs: &dyn Blobs, client: &str, id: &UploadId) -> Result<(File, Write)> {
    check_name("an upload's id", id)?;
    let upload = store.get_owned(&key(id), Scope::Client(client), |upload: &Upload| Some(&upload.client)).await?;
    let (Upload { file, .. }, _) =
        upload.ok_or_else(|| Code::NotFound.because(format!("there is no upload {id}; each serves one job")))?;
    if file.size > 0 && blobs.get_part(&file.blob, file.size - 1..file.size).await?.is_none() {
        return Err(Code::InvalidState.because(format!("nothing has been put to the URL of upload {id} yet")));
    }
    Ok((file, Write::Delete(key(id), Condition::Version(1))))
}
