//! The shape of the code: imports run one way, between crates and within each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Lowest first.
const LAYERS: [&str; 6] = ["rules", "formats", "providers", "platform", "engine", "web"];

/// A path in Rust, such as a module's from its crate's root.
type Name = Vec<String>;
/// Each module of a crate, with every path that its code names.
type Modules = BTreeMap<Name, Vec<Name>>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Every path in `tokens`, with `a::{b, c}` written out.
fn paths(tokens: TokenStream, prefix: &[String]) -> Vec<Name> {
    let (mut found, mut path, mut colons) = (Vec::new(), Name::new(), 0);
    for token in tokens {
        let is_joined = colons == 2;
        colons = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        match token {
            TokenTree::Punct(_) if colons > 0 => {}
            TokenTree::Ident(word) if is_joined => path.push(word.to_string()),
            TokenTree::Ident(word) => found.push(std::mem::replace(&mut path, [prefix, &[word.to_string()]].concat())),
            TokenTree::Group(list) if is_joined && list.delimiter() == Delimiter::Brace => {
                found.extend(paths(list.stream(), &std::mem::take(&mut path)));
            }
            TokenTree::Group(group) => found.extend(paths(group.stream(), &[])),
            _ => found.push(std::mem::take(&mut path)),
        }
    }
    found.into_iter().chain([path]).filter(|path| path.len() > 1).collect()
}

/// The code of each module under `folder`, less its tests.
fn sources(folder: &Path, module: &[String]) -> Vec<(Name, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let child = [module, &[stem.into()]].concat();
        if path.is_dir() && stem != "tests" {
            found.extend(sources(&path, &child));
        } else if path.extension().is_some_and(|it| it == "rs") && !["tests", "main"].contains(&stem) {
            let code = fs::read_to_string(&path).unwrap();
            let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
            found.push((if ["mod", "lib"].contains(&stem) { module.into() } else { child }, code));
        }
    }
    found
}

/// The module that defines what `path` names, through any re-export. `None` if it is in another crate.
fn home(modules: &Modules, from: &[String], path: &[String]) -> Option<Name> {
    let ups = path.iter().take_while(|part| *part == "super").count();
    let (mut module, mut rest) = match path[0].as_str() {
        "crate" => (Name::new(), &path[1..]),
        "super" => (from[..from.len() - ups].to_vec(), &path[ups..]),
        _ => return None,
    };
    while let Some(part) = rest.first() {
        let child = |name: &String| {
            Some([&module[..], std::slice::from_ref(name)].concat()).filter(|it| modules.contains_key(it))
        };
        if let Some(inner) = child(part) {
            (module, rest) = (inner, &rest[1..]);
            continue;
        }
        let re_exported =
            modules[&module].iter().filter(|named| named.last() == Some(part)).find_map(|named| child(&named[0]));
        return Some(re_exported.unwrap_or(module));
    }
    Some(module)
}

/// Modules of one parent that import each other. A folder counts as one module among its siblings.
fn cycles(sources: Vec<(Name, String)>) -> BTreeSet<String> {
    let modules: Modules = sources.into_iter().map(|(name, code)| (name, paths(code.parse().unwrap(), &[]))).collect();
    let mut imports = BTreeSet::new();
    for (from, named) in &modules {
        for to in named.iter().filter_map(|path| home(&modules, from, path)) {
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                imports.insert((from[..=fork].join("::"), to[..=fork].join("::")));
            }
        }
    }
    // What is left, once every import that leads nowhere or comes from nowhere is gone, goes round.
    loop {
        let before = imports.clone();
        imports.retain(|(from, to)| before.iter().any(|it| it.0 == *to) && before.iter().any(|it| it.1 == *from));
        if imports == before {
            return imports.into_iter().map(|(from, to)| format!("{from} imports {to}")).collect();
        }
    }
}

#[test]
fn no_two_modules_of_a_crate_import_each_other() {
    let crates = LAYERS.map(|layer| format!("shared/{layer}")).into_iter().chain(["shared".into(), "cli".into()]);
    let found: Vec<_> = crates
        .flat_map(|name| {
            cycles(sources(&root().join(&name).join("src"), &[])).into_iter().map(move |it| format!("{name}: {it}"))
        })
        .collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_cycle_is_found_through_a_third_module_a_re_export_and_a_macro() {
    let crate_with = |last: &str| {
        let modules = [
            ("", "mod a; mod b; mod c; pub use b::Thing;"),
            ("a", "mod inner;"),
            ("a inner", "use crate::{Thing, text::label};"),
            ("b", "fn f() { println!(\"{}\", super::c::NAME); }"),
            ("c", last),
        ];
        modules.map(|(name, code)| (name.split_whitespace().map(Into::into).collect(), code.into())).into()
    };
    assert_eq!(cycles(crate_with("")), [].into());
    assert_eq!(
        Vec::from_iter(cycles(crate_with("use crate::a::inner;"))),
        ["a imports b", "b imports c", "c imports a"]
    );
}

#[test]
fn a_layer_depends_only_on_those_below_it() {
    for (height, layer) in LAYERS.iter().enumerate() {
        let manifest = fs::read_to_string(root().join(format!("shared/{layer}/Cargo.toml"))).unwrap();
        for above in &LAYERS[height + 1..] {
            assert!(!manifest.contains(&format!("\n{above}.workspace")), "{layer} depends on {above}");
        }
    }
}

#[test]
fn nothing_below_the_platform_waits_calls_out_or_reads_a_clock() {
    for layer in LAYERS.iter().take_while(|layer| **layer != "platform") {
        for (module, code) in sources(&root().join(format!("shared/{layer}/src")), &[]) {
            for banned in ["async fn", "tokio::", "aws_", "::now()", "std::env", "std::fs"] {
                assert!(!code.contains(banned), "{layer}::{} has {banned}", module.join("::"));
            }
        }
    }
}
