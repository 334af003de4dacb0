//! Parses the `--targets` file: a list of URLs, or an MCP client's JSON or TOML settings.
//! A URL can contain a secret, so messages name a line or an entry, and never quote its content.

use std::collections::HashMap;

use serde_json::{Map, Value};
use url::Url;

use crate::{
    syntax::uri::RawUri,
    text::{sanitize_text, truncate_text},
};

/// JSON pointers to the server table of most clients, VS Code's `mcp.json` and `settings.json`, Zed, and Codex.
const SERVER_TABLES: [&str; 5] = ["/mcpServers", "/servers", "/mcp/servers", "/context_servers", "/mcp_servers"];
const URL_FIELDS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const HEADER_FIELDS: [&str; 4] = ["headers", "http_headers", "env_http_headers", "bearer_token_env_var"];
/// Programs that connect a stdio client to the remote server that their arguments name.
const BRIDGES: [&str; 3] = ["mcp-remote", "mcp-proxy", "supergateway"];

#[derive(Debug, Default, PartialEq)]
pub struct TargetList {
    pub targets: Vec<ListedTarget>,
    /// Which entries were skipped or are tested without their headers, and why.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ListedTarget {
    pub name: Option<String>,
    /// Exactly as written.
    pub url: String,
}

pub fn parse_targets(text: &str) -> Result<TargetList, String> {
    let mut collector = TargetCollector::default();
    let first_line = text.split(['\r', '\n']).map(str::trim).find(|line| !is_blank_or_comment(line));
    if let Ok(table) = toml::from_str::<Map<String, Value>>(text)
        && !table.is_empty()
    {
        collector.read_client_settings(&table.into())?;
    } else if text.lines().any(|line| line.starts_with("[mcp_servers")) {
        let offset = toml::from_str::<Value>(text).err().and_then(|error| error.span()).map_or(0, |span| span.start);
        return Err(format!("line {} is not valid TOML", 1 + text[..offset].matches('\n').count()));
    } else if first_line.is_some_and(|line| line.starts_with(['{', '[']) || line.starts_with("/*")) {
        let settings = jsonc_parser::parse_to_serde_value(text, &Default::default())
            .map_err(|error| format!("line {} is not valid JSON", error.line_display()))?;
        collector.read_client_settings(&settings)?;
    } else {
        collector.read_lines(text)?;
    }
    let list = collector.list;
    match (list.targets.is_empty(), list.notes.first()) {
        (false, _) => Ok(list),
        (true, Some(note)) => Err(format!("the file lists no server that can be tested: {note}")),
        (true, None) => Err("the file lists no server".into()),
    }
}

fn is_blank_or_comment(line: &str) -> bool {
    line.is_empty() || line.starts_with('#') || line.starts_with("//")
}

#[derive(Default)]
struct TargetCollector {
    list: TargetList,
    /// Where each URL first appeared.
    first_locations: HashMap<Url, String>,
}

impl TargetCollector {
    fn read_lines(&mut self, text: &str) -> Result<(), String> {
        let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| strip_comment(line.trim()));
        // A spreadsheet pads a row with separators.
        let lines = (1..).zip(lines.map(|line| line.trim_end_matches([',', ';', '\t'])));
        let lines: Vec<_> = lines.filter(|(_, line)| !is_blank_or_comment(line)).collect();
        let delimiter = lines.iter().find_map(|(_, line)| find_delimiter(line));
        for (index, (number, line)) in lines.into_iter().enumerate() {
            let location = format!("line {number}");
            let (urls, names): (Vec<_>, Vec<_>) =
                split_cells(line, delimiter).into_iter().partition(|cell| cell.contains("://"));
            let is_column_header = |cell: &String| {
                ["url", "uri", "endpoint", "address"].iter().any(|word| cell.to_lowercase().ends_with(word))
            };
            let url = match &urls[..] {
                [] if index == 0 && names.iter().any(is_column_header) => continue,
                [] => return Err(format!("{location} does not start with http:// or https://")),
                [url] => url,
                _ => return Err(format!("{location} has more than one URL; put each on its own line")),
            };
            let parsed = parse_endpoint_url(url).map_err(|error| format!("{location} {error}"))?;
            let name = names.iter().find(|name| !name.is_empty()).map(|name| sanitize_text(&truncate_text(name, 100)));
            self.add_target(location, name, url, parsed);
        }
        Ok(())
    }

    fn read_client_settings(&mut self, settings: &Value) -> Result<(), String> {
        // Claude Code keeps a table for each project.
        let projects = settings["projects"].as_object().into_iter().flat_map(Map::values);
        let scopes = [settings].into_iter().chain(projects);
        let tables: Vec<_> =
            scopes.flat_map(|scope| SERVER_TABLES.iter().filter_map(|path| scope.pointer(path)?.as_object())).collect();
        if tables.is_empty() {
            return Err(
                "the file has no `mcpServers`, `servers` or `mcp_servers` table; add one, or list one URL per line"
                    .into(),
            );
        }
        for (name, entry) in tables.into_iter().flatten() {
            let name = sanitize_text(&truncate_text(name, 100));
            let location = format!("server `{name}`");
            match read_entry(entry) {
                Ok((url, parsed, has_headers)) => {
                    if self.add_target(location.clone(), Some(name), url, parsed) && has_headers {
                        self.list.notes.push(format!("{location} is tested without its headers"));
                    }
                }
                Err(reason) => self.list.notes.push(format!("{location} is skipped: {reason}")),
            }
        }
        Ok(())
    }

    /// Adds the target unless its URL is a duplicate. Returns whether it was added.
    fn add_target(&mut self, location: String, name: Option<String>, url: &str, parsed: Url) -> bool {
        if let Some(first_location) = self.first_locations.get(&parsed) {
            self.list.notes.push(format!("{location} is skipped: it duplicates {first_location}"));
            return false;
        }
        self.first_locations.insert(parsed, location);
        self.list.targets.push(ListedTarget { name, url: url.into() });
        true
    }
}

/// Returns the entry's URL as written and as parsed, and whether the client adds headers. `Err` is why it is skipped.
fn read_entry(entry: &Value) -> Result<(&str, Url, bool), String> {
    let arguments = entry["args"].as_array().into_iter().flatten();
    let command_arguments: Vec<_> = [&entry["command"]]
        .into_iter()
        .chain(arguments)
        .filter_map(Value::as_str)
        .flat_map(str::split_whitespace)
        .collect();
    let bridge_arguments = command_arguments
        .iter()
        .copied()
        .skip_while(|argument| !BRIDGES.iter().any(|bridge| argument.contains(bridge)));
    let bridged_url =
        bridge_arguments.into_iter().find(|argument| argument.contains("://") || argument.starts_with("${"));
    let url = match URL_FIELDS.iter().find_map(|field| entry[field].as_str()).map(str::trim).or(bridged_url) {
        _ if !entry.is_object() => Err("it is not a server entry"),
        _ if entry["disabled"] == true || entry["enabled"] == false => Err("it is disabled"),
        None if entry.get("command").is_some() => Err("it uses stdio, to which OAuth does not apply"),
        None => Err("it has no URL"),
        Some(url) if url.contains("${") => Err("its URL has a variable that only the client can expand"),
        Some(url) => Ok(url),
    }?;
    let is_set = |value: &Value| value.is_string() || value.as_object().is_some_and(|headers| !headers.is_empty());
    let has_headers =
        HEADER_FIELDS.iter().any(|field| is_set(&entry[field])) || command_arguments.contains(&"--header");
    Ok((url, parse_endpoint_url(url).map_err(|error| format!("its URL {error}"))?, has_headers))
}

fn strip_comment(line: &str) -> &str {
    [" #", "\t#", " //"].iter().filter_map(|marker| line.find(marker)).min().map_or(line, |end| line[..end].trim_end())
}

/// Returns the cell delimiter of `line`, if any. In a query, or before a path parameter, it is part of the URL.
fn find_delimiter(line: &str) -> Option<u8> {
    let (index, delimiter) = line.match_indices([',', ';', '\t']).next()?;
    let (before, after) = (&line[..index], &line[index + 1..]);
    let is_inside_quotes = before.matches('"').count() % 2 == 1;
    let continues_url =
        before.contains("://") && (before.contains('?') || (after.contains(['=', '/']) && !after.contains("://")));
    let is_separator = delimiter == "\t" || before.ends_with('"') || after.contains(' ') || !continues_url;
    match is_inside_quotes {
        true => find_delimiter(line.rsplit_once('"').map(|(quoted, _)| &line[quoted.len()..])?.get(1..)?),
        false => is_separator.then_some(delimiter.as_bytes()[0]),
    }
}

fn split_cells(line: &str, delimiter: Option<u8>) -> Vec<String> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .trim(csv::Trim::All)
        .delimiter(delimiter.unwrap_or(b'\t'))
        .buffer_capacity(line.len() + 1);
    let record = builder.from_reader(line.as_bytes()).records().next().and_then(Result::ok);
    record.iter().flatten().map(String::from).collect()
}

fn parse_endpoint_url(text: &str) -> Result<Url, &'static str> {
    let (scheme, _) = text.split_once("://").unwrap_or_default();
    if !["http", "https"].iter().any(|allowed_scheme| scheme.eq_ignore_ascii_case(allowed_scheme)) {
        return Err("does not start with http:// or https://");
    }
    if text.contains(char::is_whitespace) || sanitize_text(text) != text {
        return Err("contains a space or an invisible character; start a comment with #");
    }
    if [",http", ";http"].iter().any(|separator| text.split('?').next().is_some_and(|path| path.contains(separator))) {
        return Err("has more than one URL; put each on its own line");
    }
    let url = Url::parse(text).map_err(|_| "is not a valid URL")?;
    if RawUri::parse_http(text).is_none_or(|uri| uri.fragment.is_some()) {
        return Err("is not a valid URL without a #fragment");
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("contains a user name or password; remove it");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_urls(list: &TargetList) -> Vec<&str> {
        list.targets.iter().map(|target| target.url.as_str()).collect()
    }

    #[test]
    fn parses_a_list_with_comments_quotes_and_duplicates() {
        let text = "# prod\r\n\r\n  https://A.test/mcp  # main\r\n\"http://b.test\",\rhttps://a.test:443/mcp\n";
        let list = parse_targets(text).unwrap();
        assert_eq!(list_urls(&list), ["https://A.test/mcp", "http://b.test"]);
        assert_eq!(list.notes, ["line 5 is skipped: it duplicates line 3"]);
    }

    #[test]
    fn invalid_line_error_has_the_line_number_but_not_the_content() {
        let lines = [
            "a.test/hunter2",
            "ftp://a.test/hunter2",
            "https://me:hunter2@a.test",
            "https://a.test hunter2",
            "https://a.test/hunter2,https://b.test",
            "https://a.test/hunter2\u{200b}",
            "https://[hunter2",
        ];
        for line in lines {
            let error = parse_targets(&format!("https://ok.test\n{line}")).unwrap_err();
            assert!(error.starts_with("line 2 ") && !error.contains("hunter2"), "{line}: {error}");
        }
    }

    #[test]
    fn reads_remote_servers_from_client_settings_and_notes_skipped_entries() {
        let text = r#"// saved by an editor
        { "servers": {
            "a": { "url": "https://a.test/mcp", "headers": { "Authorization": "hunter2" } },
            "b": { "serverUrl": "https://b.test/mcp", }, /* trailing comma */
            "c": { "httpUrl": "https://c.test/mcp" },
            "local": { "command": "node" },
            "off": { "url": "https://d.test/mcp", "disabled": true },
            "variable": { "url": "https://${input:host}/mcp" },
        } }"#;
        let list = parse_targets(text).unwrap();
        assert_eq!(list_urls(&list), ["https://a.test/mcp", "https://b.test/mcp", "https://c.test/mcp"]);
        assert_eq!(list.targets[0].name.as_deref(), Some("a"));
        for (note, word) in list.notes.iter().zip(["headers", "stdio", "disabled", "variable"]) {
            assert!(note.contains(word), "{note}");
        }
        assert_eq!(list.notes.len(), 4);
        assert_eq!(parse_targets(&text.replace("servers", "mcpServers")).unwrap(), list);
    }

    #[test]
    fn reads_names_from_delimited_lines() {
        let texts = [
            "https://a.test/mcp,Notes\nhttps://b.test/mcp?x=1,Wiki",
            "Name;URL\r\nNotes;https://a.test/mcp\r\nWiki;https://b.test/mcp?x=1",
            "\"https://a.test/mcp\"\tNotes\nhttps://b.test/mcp?x=1\tWiki # internal",
        ];
        for text in texts {
            let list = parse_targets(text).unwrap();
            assert_eq!(list_urls(&list), ["https://a.test/mcp", "https://b.test/mcp?x=1"], "{text}");
            assert_eq!(Vec::from_iter(list.targets.iter().flat_map(|target| &target.name)), ["Notes", "Wiki"]);
        }
        let with_separators = ["https://a.test/mcp?tools=a,b", "https://b.test/mcp;v=2"];
        assert_eq!(list_urls(&parse_targets(&with_separators.join("\n")).unwrap()), with_separators);
    }

    #[test]
    fn reads_project_tables_and_bridges_and_skips_invalid_entries() {
        let text = r#"{
            "mcpServers": {"_comment": "mine", "socket": {"url": "ws://a.test"}, "top": {"url": "https://a.test/mcp"}},
            "projects": {"/home/ann/app": {"mcpServers": {
                "bridged": {"command": "npx", "args": ["-y", "mcp-remote@latest", "https://b.test/mcp", "--header", "A: b"]},
                "local": {"command": "npx", "args": ["some-server", "https://api.test"]}
            }}}
        }"#;
        let list = parse_targets(text).unwrap();
        assert_eq!(list_urls(&list), ["https://a.test/mcp", "https://b.test/mcp"]);
        let expected = ["not a server entry", "does not start with http", "without its headers", "stdio"];
        assert_eq!(list.notes.len(), expected.len());
        assert!(list.notes.iter().zip(expected).all(|(note, text)| note.contains(text)), "{:?}", list.notes);
    }

    #[test]
    fn reads_codex_settings() {
        let text =
            "model = 'x'\n[mcp_servers.notes]\nurl = 'https://a.test/mcp'\n[mcp_servers.local]\ncommand = 'node'";
        assert_eq!(list_urls(&parse_targets(text).unwrap()), ["https://a.test/mcp"]);
        assert_eq!(parse_targets("[mcp_servers.a]\nurl = hunter2").unwrap_err(), "line 2 is not valid TOML");
    }

    #[test]
    fn rejects_a_file_without_testable_targets() {
        let deeply_nested = "[".repeat(100_000);
        let cases = [
            ("# none\n", "lists no server"),
            ("{}", "mcpServers"),
            (r#"{"mcpServers": {"a": {"command": "x"}}}"#, "stdio"),
            ("{\n\"a\": hunter2 }", "line 2 is not valid JSON"),
            (&deeply_nested, "not valid JSON"),
        ];
        for (text, expected_error) in cases {
            assert!(parse_targets(text).unwrap_err().contains(expected_error), "{expected_error}");
        }
    }
}
