//! Parses the JSON of a recorded pipeline's objects.

use std::sync::Arc;

use serde_json::Value;

use crate::plan::{RecordedId, RecordedObject};
use crate::recent::SizedCache;
use crate::{Error, Result, archive};

/// About how many times its length JSON takes in memory, once it is parsed.
const MEMORY_GROWTH: usize = 12;

/// The create info of each object, after those that it refers to. The last is the pipeline's own.
pub type CreateInfos = [(RecordedId, Arc<Value>)];

/// Parses objects, and keeps the layouts, render passes and libraries that it met lately.
#[derive(Default)]
pub struct ObjectParser(SizedCache<(RecordedId, Vec<u8>), Arc<Value>>);

impl ObjectParser {
    pub fn parse(&mut self, objects: &[RecordedObject]) -> Result<Box<CreateInfos>> {
        let mut infos = Vec::new();
        if let Some((pipeline, others)) = objects.split_last() {
            for object in others {
                infos.push((object.id, self.parse_shared(object)?));
            }
            infos.push((pipeline.id, parse_object(pipeline)?));
        }
        Ok(infos.into())
    }

    fn parse_shared(&mut self, object: &RecordedObject) -> Result<Arc<Value>> {
        let key = (object.id, object.json.to_vec());
        if let Some(info) = self.0.get(&key) {
            return Ok(Arc::clone(info));
        }
        let info = parse_object(object)?;
        self.0.insert(key, Arc::clone(&info), object.length * MEMORY_GROWTH);
        Ok(info)
    }
}

fn parse_object(object: &RecordedObject) -> Result<Arc<Value>> {
    let info = archive::create_info(object.id, &object.json);
    info.map(Arc::new).map_err(|error| Error::Input(error.to_string()))
}
