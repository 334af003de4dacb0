//! Enforces the import rules of docs/architecture.md. Test code is exempt, and paths inside macro calls are not seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{
    Attribute, Item, UseTree, Visibility,
    visit::{self, Visit},
};

/// The top-level modules. Each may import only from those before it.
#[rustfmt::skip]
const LAYERS: [&str; 23] = [
    "model", "text", "syntax", "redact", "jose", "launcher", "http", "mcp", "oauth", "mock", "catalog", "options",
    "verdict", "tokens", "target", "checks", "gate", "config", "engine", "report", "harness", "reference_server", "cli",
];

/// Modules that may import only from the listed modules.
const RESTRICTED_MODULES: [(&str, &[&str]); 2] = [("report", &["model", "text", "gate"]), ("reference_server", &[])];

/// The segments of a path. Those of a module are relative to the crate root.
type Segments = Vec<String>;
/// The files that each file imports from, as module paths.
type ImportGraph = BTreeMap<Segments, BTreeSet<Segments>>;

/// The names that one file declares and uses.
#[derive(Default)]
struct SourceFile {
    submodules: Vec<String>,
    definitions: BTreeSet<String>,
    /// The path of each name that a `use` item binds.
    bindings: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The paths in private `use` items and in code.
    used_paths: BTreeSet<Segments>,
    reexported_paths: BTreeSet<Segments>,
}

impl SourceFile {
    fn add_use_tree(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use_tree(path, &tree.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use_tree(path.clone(), tree, is_reexport));
            }
            UseTree::Name(tree) => (Some(&tree.ident), None),
            UseTree::Rename(tree) => (Some(&tree.ident), Some(tree.rename.to_string())),
            UseTree::Glob(_) => (None, None),
        };
        if let Some(name) = name {
            path.extend((name != "self").then(|| name.to_string()));
            self.bindings.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        } else {
            self.globs.push(path.clone());
        }
        if is_reexport { &mut self.reexported_paths } else { &mut self.used_paths }.insert(path);
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

impl Visit<'_> for SourceFile {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Mod(item) => (&item.attrs, Some(&item.ident)),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => return,
        };
        if is_test_only(attributes) {
            return;
        }
        self.definitions.extend(name.map(ToString::to_string));
        match item {
            Item::Mod(item) if item.content.is_none() => self.submodules.push(item.ident.to_string()),
            Item::Use(item) => self.add_use_tree(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited)),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        // A single name that no `use` item binds is local, even if a submodule has the same name.
        if segments.len() > 1 || self.bindings.contains_key(&segments[0]) {
            self.used_paths.insert(segments);
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

#[derive(Default)]
struct SourceTree(BTreeMap<Segments, SourceFile>);

impl SourceTree {
    fn read_crate() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let read_module = |module: &[String]| {
            let path = root.join(if module.is_empty() { "lib".into() } else { module.join("/") });
            fs::read_to_string(path.with_extension("rs")).or_else(|_| fs::read_to_string(path.join("mod.rs"))).unwrap()
        };
        Self::default().add_module(Vec::new(), &read_module)
    }

    fn add_module(mut self, module: Segments, read_module: &impl Fn(&[String]) -> String) -> Self {
        let mut file = SourceFile::default();
        file.visit_file(&syn::parse_file(&read_module(&module)).unwrap());
        for name in &file.submodules {
            self = self.add_module([&module[..], std::slice::from_ref(name)].concat(), read_module);
        }
        self.0.insert(module, file);
        self
    }

    /// Returns the file that defines `path` as written in `module`, or `None` for a name from another crate.
    /// `visited` has the lookups in progress, which ends the recursion of `use` items that refer to each other.
    fn resolve_path(&self, module: &[String], path: &[String], visited: &[(&[String], &String)]) -> Option<Segments> {
        let Some((name, rest)) = path.split_first() else { return Some(module.to_vec()) };
        let file = &self.0[module];
        let resolve_import = |path: Segments| self.resolve_path(module, &path, &[visited, &[(module, name)]].concat());
        match name.as_str() {
            "crate" => self.resolve_path(&[], rest, visited),
            "self" => self.resolve_path(module, rest, visited),
            "super" => self.resolve_path(module.split_last()?.1, rest, visited),
            _ if file.submodules.contains(name) => {
                let submodule = [module, &path[..1]].concat();
                // A name that cannot be found there is defined by a macro.
                self.resolve_path(&submodule, rest, visited).or(Some(submodule))
            }
            _ if file.definitions.contains(name) => Some(module.to_vec()),
            _ if visited.contains(&(module, name)) => None,
            _ => match file.bindings.get(name) {
                Some(target) => resolve_import([target, rest].concat()),
                None => file.globs.iter().find_map(|glob| {
                    // `use x::*` of an enum or of another crate cannot provide an item of this crate.
                    let source = resolve_import(glob.clone()).filter(|source| source != module)?;
                    self.resolve_path(&source, path, &[visited, &[(module, name)]].concat())
                }),
            },
        }
    }

    /// A re-export is not a use, so it is an edge only if `with_reexports` is set.
    fn build_import_graph(&self, with_reexports: bool) -> ImportGraph {
        let files = self.0.iter().filter(|(module, _)| !module.is_empty());
        let edges = files.map(|(module, file)| {
            let paths = file.used_paths.iter().chain(file.reexported_paths.iter().filter(|_| with_reexports));
            let sources = paths.filter_map(|path| self.resolve_path(module, path, &[]));
            (module.clone(), sources.filter(|source| source != module && !source.is_empty()).collect())
        });
        edges.collect()
    }
}

/// Returns one cycle for each import that leads back to a file on the current depth-first path.
fn find_cycles(graph: &ImportGraph) -> Vec<String> {
    fn visit_file<'a>(
        graph: &'a ImportGraph,
        stack: &[&'a Segments],
        visited: &mut BTreeSet<&'a Segments>,
    ) -> Vec<String> {
        let Some((file, importers)) = stack.split_last() else { return Vec::new() };
        if let Some(index) = importers.iter().position(|importer| importer == file) {
            return vec![Vec::from_iter(stack[index..].iter().map(|module| module.join("/"))).join(" -> ")];
        }
        let sources = visited.insert(file).then(|| &graph[*file]).into_iter().flatten();
        sources.flat_map(|source| visit_file(graph, &[stack, &[source]].concat(), visited)).collect()
    }
    let mut visited = BTreeSet::new();
    graph.keys().flat_map(|file| visit_file(graph, &[file], &mut visited)).collect()
}

#[track_caller]
fn assert_no_import(is_forbidden: impl Fn(&[String], &[String]) -> bool) {
    let graph = SourceTree::read_crate().build_import_graph(true);
    let imports = graph.iter().flat_map(|(file, sources)| sources.iter().map(move |source| (file, source)));
    let violations = imports.filter(|(file, source)| is_forbidden(file, source));
    let lines: String =
        violations.map(|(file, source)| format!("\n{} -> {}", file.join("/"), source.join("/"))).collect();
    assert!(lines.is_empty(), "forbidden imports:{lines}");
}

#[test]
fn layers_list_every_top_level_module() {
    let tree = SourceTree::read_crate();
    let modules: BTreeSet<_> = tree.0[&Vec::new()].submodules.iter().map(String::as_str).collect();
    assert_eq!(modules, LAYERS.into());
}

#[test]
fn module_imports_only_from_earlier_layers() {
    let get_layer = |module: &[String]| LAYERS.iter().position(|name| *name == module[0]);
    assert_no_import(|file, source| get_layer(source) > get_layer(file));
}

#[test]
fn restricted_module_imports_only_from_listed_modules() {
    assert_no_import(|file, source| {
        let mut restrictions = RESTRICTED_MODULES.iter().filter(|(name, _)| *name == file[0] && *name != source[0]);
        restrictions.any(|(_, allowed)| !allowed.contains(&source[0].as_str()))
    });
}

#[test]
fn suite_imports_no_other_suite() {
    let get_submodule =
        |module: &[String]| module.get(1).filter(|name| module[0] == "checks" && *name != "registry").cloned();
    assert_no_import(|file, source| {
        get_submodule(file).zip(get_submodule(source)).is_some_and(|(suite, other)| other != suite && other != "common")
    });
}

#[test]
fn files_have_no_import_cycle() {
    let cycles = find_cycles(&SourceTree::read_crate().build_import_graph(false));
    assert!(cycles.is_empty(), "import cycles:\n{}", cycles.join("\n"));
}

#[test]
fn cycle_detection_follows_reexports_and_ignores_test_code() {
    let find_cycles_with = |second_file: &str| {
        let read_module = |module: &[String]| match module.join("/").as_str() {
            "" => "mod a; mod b;".into(),
            "a" => "mod inner; pub use inner::*;".into(),
            "a/inner" => "use crate::b::B; pub struct A;".into(),
            _ => format!("pub struct B; {second_file}"),
        };
        find_cycles(&SourceTree::default().add_module(Vec::new(), &read_module).build_import_graph(false))
    };
    for second_file in ["use crate::a::{A as C};", "fn f(_: super::a::A) {}"] {
        assert_eq!(find_cycles_with(second_file), ["a/inner -> b -> a/inner"], "{second_file}");
    }
    assert!(find_cycles_with("#[cfg(test)] mod tests { use crate::a::A; }").is_empty());
}
