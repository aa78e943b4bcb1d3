//! The resources and SQL scripts in the files that a command is given.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource as _;
use schemars::generate::SchemaSettings;
use serde_json::Value;
use weir_api::{API_VERSION, KafkaConnection, Query};

use crate::problem::{Place, Problem};
use crate::schema::{Validator, hint};
use crate::text::{self, Text};
use crate::yaml::{self, Node};

const SCRIPTS: [&str; 2] = ["sql", "ksql"];
const EXTENSIONS: [&str; 4] = ["yaml", "yml", "sql", "ksql"];

/// The schema of each kind of resource.
static SCHEMAS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let schema = |crd: Value| {
        let kind = crd["spec"]["names"]["kind"].as_str().expect("a CRD has a kind").to_owned();
        let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        for field in ["apiVersion", "kind", "status"] {
            schema["properties"][field] = Value::Null;
        }
        schema["properties"]["metadata"] = metadata_schema();
        (kind, schema)
    };
    weir_api::crds().into_iter().map(schema).collect()
});

fn may_be_ours(file: &Text) -> bool {
    let mut words = SCHEMAS.keys().map(String::as_str).chain(["weir.dev"]);
    words.any(|word| file.content.contains(word))
}

/// A CRD leaves it to the API server, which refuses a misspelt field here too.
fn metadata_schema() -> Value {
    let settings = SchemaSettings::openapi3().with(|it| it.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<ObjectMeta>().to_value()
}

#[derive(Default)]
pub struct Project {
    pub resources: Vec<Resource>,
    pub connections: Vec<KafkaConnection>,
    pub scripts: Vec<Arc<Text>>,
    /// Why some documents are not among the resources.
    pub problems: Vec<Problem>,
}

pub struct Resource {
    pub query: Query,
    /// Where its name is spelt.
    pub place: Place,
    /// Where the value of each field of its spec is spelt.
    fields: BTreeMap<String, Place>,
}

impl Resource {
    /// Where a field of its spec is, or else its name.
    pub fn place_of(&self, field: &str) -> &Place {
        self.fields.get(field).unwrap_or(&self.place)
    }
}

impl Project {
    /// Fails if there is nothing of Weir's, which is likely a wrong path.
    pub fn load(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let project = Self::load_or_empty(paths)?;
        let names: Vec<_> = paths.iter().map(|path| text::name_of(path.as_ref())).collect();
        ensure!(
            project.resources.len() + project.connections.len() + project.scripts.len() > 0
                || !project.problems.is_empty(),
            "no {API_VERSION} resource is in {}; plain SQL is read from files named *.sql",
            names.join(", ")
        );
        Ok(project)
    }

    pub fn load_or_empty(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut project = Self::default();
        for path in paths {
            let given = path.as_ref();
            for path in text::files(given, &EXTENSIONS)? {
                let file = Text::read(&path)?;
                if text::has_extension(&path, &SCRIPTS) {
                    project.scripts.push(file);
                    continue;
                }
                match yaml::documents(&file) {
                    Ok(documents) => documents.iter().for_each(|it| project.add(&file, it)),
                    Err(problem) if path == given || may_be_ours(&file) => {
                        project.problems.push(problem)
                    }
                    // A folder may also hold what only looks like YAML, such as Helm's templates.
                    Err(_) => {}
                }
            }
        }
        Ok(project)
    }

    fn add(&mut self, file: &Arc<Text>, document: &Node) {
        if document.get("kind").and_then(Node::as_str) == Some("List") {
            let items = document.get("items").map_or(&[][..], Node::items);
            items.iter().for_each(|item| self.add(file, item));
        } else if let Err(problems) = self.add_resource(file, document) {
            self.problems.extend(problems);
        }
    }

    fn add_resource(&mut self, file: &Arc<Text>, document: &Node) -> Result<(), Vec<Problem>> {
        let place = |node: Option<&Node>| Place::new(file, node.unwrap_or(document).span.clone());
        let fault = |node, message: String| vec![place(node).problem(message)];
        let field = |name| document.get(name).and_then(Node::as_str).unwrap_or_default();
        let (version, kind) = (field("apiVersion"), field("kind"));

        // Another project may have a kind of the same name, in a group of its own.
        let has_group = version.contains('.') && version.contains('/');
        if !version.starts_with("weir") && (has_group || !SCHEMAS.contains_key(kind)) {
            return Ok(());
        }
        if version != API_VERSION {
            let message = format!("`apiVersion` must be {API_VERSION}");
            return Err(fault(document.get("apiVersion"), message));
        }
        let Some(schema) = SCHEMAS.get(kind) else {
            let kinds: Vec<_> = SCHEMAS.keys().map(String::as_str).collect();
            let wrong = if kind.is_empty() { "is missing" } else { &format!("cannot be `{kind}`") };
            let message = format!("`kind` {wrong}; {}", hint(kind, &kinds));
            return Err(fault(document.get("kind"), message));
        };
        let mut validator = Validator { file, problems: Vec::new() };
        validator.check("", document, schema);
        let name = document.get("metadata").and_then(|metadata| metadata.get("name"));
        validator.check_name(name.unwrap_or(document));
        if !validator.problems.is_empty() {
            return Err(validator.problems);
        }

        if kind == KafkaConnection::kind(&()) {
            self.connections.push(document.deserialize(file).map_err(|it| vec![it])?);
            return Ok(());
        }
        let query: Query = document.deserialize(file).map_err(|it| vec![it])?;
        let fields = document.get("spec").map_or(&[][..], Node::fields).iter();
        let fields = fields.map(|(key, value)| (key.name.clone(), place(Some(value)))).collect();
        self.resources.push(Resource { query, place: place(name), fields });
        Ok(())
    }
}
