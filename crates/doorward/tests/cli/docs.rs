//! What the manual says of the project itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;

use walkdir::WalkDir;

use crate::{WorkDir, project};

/// The crates in `[dependencies]`.
fn dependencies(folder: &Path) -> BTreeSet<String> {
    let manifest = read_to_string(folder.join("Cargo.toml")).unwrap();
    let lines = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
    let names =
        lines.take_while(|it| !it.starts_with('[')).filter_map(|it| it.split(['.', ' ']).next());
    names.map(str::to_owned).collect()
}

#[test]
fn the_architecture_page_has_the_real_dependencies_and_they_point_down() {
    let page = read_to_string(project().join("docs/architecture.md")).unwrap();
    let mut below = BTreeSet::new();
    let mut documented = BTreeMap::new();
    for row in page.lines().rev().filter(|line| line.starts_with("| `doorward")) {
        let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let used = cells[3].split(", ").filter(|name| !name.is_empty());
        let used: BTreeSet<String> = used.map(|name| format!("doorward-{name}")).collect();
        assert!(used.is_subset(&below), "{} uses a crate that is listed above it", cells[1]);
        below.insert(cells[1].to_owned());
        documented.insert(cells[1].to_owned(), used);
    }
    let crates = project().join("crates").read_dir().unwrap().map(|entry| entry.unwrap());
    let real = crates.map(|entry| {
        let mut used = dependencies(&entry.path());
        used.retain(|name| name.starts_with("doorward-"));
        (entry.file_name().into_string().unwrap(), used)
    });
    assert_eq!(documented, real.collect());

    let pure = page.split_once("These do no I/O").unwrap().1.lines();
    let pure: Vec<_> =
        pure.filter_map(|row| row.strip_prefix("| `doorward")?.split('`').next()).collect();
    assert!(pure.contains(&"-core") && pure.contains(&"-plan"));
    for name in pure {
        let used = dependencies(&project().join(format!("crates/doorward{name}")));
        assert!(["tokio", "kube", "hyper"].iter().all(|io| !used.contains(*io)), "doorward{name}");
    }
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    headings
        .map(|it| it.chars().filter(is_kept).collect::<String>().trim().replace(' ', "-"))
        .collect()
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let files = WalkDir::new(project()).into_iter().filter_entry(|it| it.file_name() != "target");
    let pages = files
        .map(|it| it.unwrap().into_path())
        .filter(|it| it.extension().is_some_and(|it| it == "md"));
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages {
        let text = read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in targets.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !anchor.is_empty() && !anchors(&file).iter().any(|it| it == anchor)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links, these are broken: {broken:#?}");
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = read_to_string(project().join(page)).unwrap();
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// The pages whose `console` blocks need no cluster.
const PAGES: [&str; 7] = [
    "docs/audit.md",
    "docs/defaults.md",
    "docs/exceptions.md",
    "docs/libraries.md",
    "docs/lint.md",
    "docs/pod-templates.md",
    "docs/testing.md",
];

/// Has `examples/`, and the files that the pages show.
fn as_in_the_docs() -> WorkDir {
    let mut dir = WorkDir::new()
        .with("no-host-network.yaml", &blocks("docs/lint.md", "yaml")[0])
        .with("pod.yaml", &blocks("docs/defaults.md", "yaml")[0]);
    for file in PAGES.iter().flat_map(|page| blocks(page, "yaml")) {
        let name = file.lines().next().and_then(|it| it.strip_prefix("# "));
        if let Some(name) = name.filter(|it| it.ends_with(".yaml")) {
            dir = dir.with(name, &file);
        }
    }
    assert!(dir.run(&format!("cp -r '{}' .", project().join("examples").display())).success());
    dir
}

#[test]
fn the_offline_commands_print_what_the_docs_show() {
    let dir = as_in_the_docs();
    for page in PAGES {
        let examples = blocks(page, "console");
        assert!(!examples.is_empty(), "{page}");
        for example in examples {
            let (line, shown) = example.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
            // jq need not be installed for a filter that is a plain path.
            let Some((command, filter)) = line.split_once(" | jq ") else {
                assert_eq!(dir.run(line).stdout, shown, "{line}");
                continue;
            };
            let pointer = filter.replace(['\'', ']'], "").replace(['.', '['], "/");
            let printed = dir.run(command).json_lines().unwrap().remove(0);
            assert_eq!(printed.pointer(&pointer), Some(&serde_json::from_str(shown).unwrap()));
        }
    }
}
