//! What holds for every pack.

use doorward_packs::PACKS;

use crate::{doorward, load};

#[test]
fn every_pack_passes_its_cases_and_has_an_outage_case_for_every_lookup() {
    for pack in PACKS {
        let ran = doorward(&["test", "--pack", &format!("../../packs/{}", pack.name())]);
        assert_eq!(ran.code, Some(0), "{}:\n{ran}", pack.name());
    }
}

#[test]
fn a_built_in_pack_is_what_its_folder_holds() {
    for pack in PACKS {
        let render = |pack: &str| doorward(&["pack", "render", pack]).ok().unwrap();
        assert_eq!(render(pack.name()), render(&format!("../../packs/{}", pack.name())));
        for bound in load(pack).policy_set().policies() {
            let name = &bound.policy.name;
            assert!(name.starts_with(&format!("{}-", pack.name())), "{name} lacks its prefix");
        }
    }
}
