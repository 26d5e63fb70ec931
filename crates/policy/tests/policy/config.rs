//! Policy files as people save them.

use shellvet_policy::Mode::Yolo;
use shellvet_policy::Verdict::Deny;
use shellvet_policy::{Config, Policy};

use crate::verdict;

#[test]
fn toml_and_json_read_alike_as_people_save_them() {
    let toml = "mode = \"auto\"\n\n[[rules]]\nbehavior = \"deny\"\ncontent = \"größe\"\n";
    let json = "{\n\"mode\": \"auto\",\n\"rules\": [{\"behavior\": \"deny\", \"content\": \"größe\", \"path\": null}]\n}\n";
    let clean = Config::from_toml(toml).unwrap();
    let saved = |text: &str| format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"));
    for config in
        [Config::from_json(json), Config::from_json(&saved(json)), Config::from_toml(&saved(toml))]
    {
        assert_eq!(config.unwrap(), clean);
    }
    assert_eq!(verdict(&Policy::new(clean).unwrap(), Yolo, "echo GRÖßE"), Deny);
}
