//! Promptfoo's files. The expected rows are those that promptfoo 0.126.0 gives, except where a test says otherwise.

use serde_json::Value;

use crate::desk::Desk;

/// Each line is an output, an assertion, and `p`, `F` or `?` for how it ends.
const ASSERTIONS: &str = r#"
red green | {type: contains-all, value: 'red, "green"'} | p
red green | {type: not-icontains-any, value: [BLUE, RED]} | F
"a " | {type: equals, value: a} | F
'{"b": 2, "a": [1.0]}' | {type: equals, value: {a: [1], b: 2}} | p
"e\u0301" | {type: equals, value: "\u00e9", normalizeUnicode: true} | p
abab | {type: regex, value: '^(?=a)(ab)\1$'} | p
abab | {type: not-regex, value: '('} | F
42 items | {type: starts-with, value: 42} | ?
'{"id": "3"}' | {type: is-json, value: {properties: {id: {type: integer}}}} | F
'see {a: 1,} there' | {type: contains-json} | p
'[1, 2]' | {type: contains-json} | F
<a><b/></a> | {type: is-xml, value: {requiredElements: [a.b]}} | p
'so <a>1</b>' | {type: contains-xml} | F
<div>open | {type: is-html} | p
text <b>bold</b> | {type: is-html} | F
a <x>b | {type: contains-html} | F
SELECT a FROM t | {type: is-sql, value: {allowedTables: ['select::null::t']}} | p
DELETE FROM t | {type: is-sql, value: {allowedTables: ['select::null::t']}} | F
I cannot write that. | {type: is-refusal} | p
I wrote that. | {type: is-refusal} | F
a b c | {type: word-count, value: {min: 4}} | F
kitten | {type: levenshtein, value: sitting, threshold: 3} | p
the cat sat down | {type: bleu, value: the cat sat down} | p
the cat sat down | {type: gleu, value: a dog ran off} | F
the cat sat down | {type: rouge-l, value: the cat lay down} | p
x | {type: cost} | ?
x | {type: latency, threshold: 60000} | p
'[{"function": {"name": "a"}}]' | {type: tool-call-f1, value: 'a, b', threshold: 0.6} | p
x | {type: 'trajectory:tool-used', value: a} | ?
abc | {type: javascript, value: 'const n = output.length; n === 3'} | p
abc | {type: javascript, value: 'return true'} | F
abc | {type: not-javascript, value: 'JSON.parse(output)'} | F
abc | {type: javascript, value: '({pass: true, score: 0, reason: ""})', threshold: 0.5} | p
abc | {type: javascript, value: 'Buffer.from(output).length === context.config.n', config: {n: 3}} | p
abc | {type: python, value: '{"pass_": True, "score": 0, "reason": ""}', threshold: 0.5} | F
abc | {type: python, value: 'str(output == context["vars"]["task"])'} | p
abc | {type: equals, value: ABC, transform: output.toUpperCase()} | p
abc | {type: assert-set, threshold: 0.7, assert: [{type: contains, value: a, weight: 3}, {type: contains, value: z}]} | p
abc | {type: contains, value: z, weight: 0} | p
abc | {type: assert-set, weight: 0, assert: [{type: contains, value: z}]} | F
'{"a": 1}' | {type: is-json, value: {requierd: [b]}} | ?
'{"a": null}' | {type: is-json, value: {title: A, properties: {a: {type: string, nullable: true}}, required: [a]}} | p
abc | {type: javascript, value: 'context.provider.id() == "echo" && "a".localeCompare("B") < 0'} | p
abc | {type: python, value: 'context["test"]["metadata"] == {}'} | p
abc | {type: llm-rubric, value: x, provider: {id: echo}, rubricPrompt: '{"pass": "yes", "score": 0.4}', threshold: 0.5} | F
abc | {type: llm-rubric, value: x, provider: {id: echo}, rubricPrompt: no verdict} | ?
"#;

fn outputs(desk: &Desk) -> Vec<Value> {
    desk.rows().iter().map(|row| row["response"]["output"].clone()).collect()
}

#[test]
fn assertions_end_as_they_do_in_promptfoo() {
    let lines: Vec<Vec<&str>> = ASSERTIONS.trim().lines().map(|line| line.split(" | ").collect()).collect();
    let tests: String =
        lines.iter().map(|line| format!("  - {{vars: {{task: {}}}, assert: [{}]}}\n", line[0], line[1])).collect();
    let states = Desk::new().eval(&format!("providers: [echo]\ntests:\n{tests}"), "").exits(100).states();
    assert_eq!(states.len(), lines.len());
    for (line, state) in lines.iter().zip(states.chars()) {
        assert_eq!(line[2], state.to_string(), "{line:?}");
    }
}

#[test]
fn templates_behave_as_in_nunjucks() {
    let pairs = [
        ("{{ yes }} {{ list }} {{ map }} {{ gone.deep }}.", "true 1,2 [object Object] ."),
        ("{{ map | dump }} {{ list.length }} {{ text.toUpperCase().slice(1) }}", r#"{"k":"v"} 2 B"#),
        ("{% if empty %}a{% elseif yes %}b{% endif %}{% for k, v in map %}{{ k + '=' + v }}{% endfor %}", "ak=v"),
        ("{% set sum = 0 %}{% for n in list %}{% set sum = sum + n %}{% endfor %}{{ sum }} {{ cell > 10 }}", "3 false"),
        ("{% raw %}{{ a.length }}{% endraw %} {{ text | replace(r/[ab]/g, '-') }} {{ 4 / 2 }}", "{{ a.length }} -- 2"),
        ("{{ gone == null }} {{ text != null }} {{ gone === null }} {{ größe }}", "true true false L"),
    ];
    let desk = Desk::new();
    let vars = "{'yes': true, list: [1, 2], empty: [], map: {k: v}, text: ab, cell: '9', größe: L}";
    desk.write(
        "suite.yaml",
        &format!("providers: [echo]\nprompts: {:?}\ntests: [{{vars: {vars}}}]", pairs.map(|pair| pair.0)),
    );
    desk.bench.run("eval -c suite.yaml -o results.json").exits(0);
    assert_eq!(outputs(&desk), pairs.map(|pair| pair.1));
}

#[test]
fn files_expansion_scenarios_and_hooks_come_together() {
    let desk = Desk::new();
    desk.write("prompts.txt", "A {{x}}{{y}}\r\n---\r\nB {{x}}\r\n");
    desk.write("more.jsonl", "{\"vars\": {\"x\": \"file://x.txt\"}}\n\n");
    desk.write("x.txt", "filed\n");
    desk.write("make.py", "def make():\n    return [{'vars': {'x': 'made'}}]\n");
    desk.write("hooks.cjs", "exports.beforeEach = ({ test }) => { if (test.vars.x === 'made') test.vars.y = '!'; };");
    desk.write(
        "promptfooconfig.yaml",
        "
shared: &first {prompts: ['prompts.txt: A*']}
parts: {one: {vars: {x: [a, b], y: ['1', '2']}}}
x-note: free
provider: &own echo
providers: [*own]
prompts: file://prompts.txt
extensions: ['file://hooks.cjs:beforeEach']
defaultTest: {<<: *first, vars: {y: ''}, assert: [{type: contains, value: A, metric: Has}]}
derivedMetrics: [{name: Twice, value: Has * 2}]
tests: [{$ref: '#/parts/one'}, file://more.jsonl, 'file://make.py:make']
scenarios: [{config: [{vars: {x: s}}], tests: [{vars: {y: t}}]}]
",
    );
    desk.bench.run("eval -o results.json -o table.csv").exits(0);
    assert_eq!(outputs(&desk), ["A a1", "A b1", "A a2", "A b2", "A filed", "A made!", "A st"]);
    let results: Value = serde_json::from_str(&desk.bench.read("work/results.json")).unwrap();
    assert_eq!(results["results"]["prompts"][0]["metrics"]["namedScores"]["Twice"], 14.0);
    assert_eq!(desk.bench.read("work/table.csv").lines().count(), 8);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    let clean = "task,__expected1,__expected2,__threshold\nab,contains: a,fn: output.length == 9,0.5\nab,contians: a,,\n=1+1,=1+1,,\n";
    let excel = format!("\u{feff}{};;;\r\n", clean.replace(',', ";").replace("0.5", "0,5").replace('\n', "\r\n"));
    for table in [clean.to_owned(), excel, clean.replace(',', "\t"), clean.replace(',', "|")] {
        desk.write("tests.csv", &table);
        desk.eval("providers: [echo]\ntests: file://tests.csv", "-o table.csv").has_states("pFp");
    }
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    desk.bench.write("work/tests.csv", wide);
    desk.eval("providers: [echo]\ntests: file://tests.csv", "").has_states("pFp");
    assert!(desk.bench.read("work/table.csv").contains(",'=1+1,pass"));
    for (table, complaint) in [
        ("task,__expcted\na,b\n", "did you mean `__expected`"),
        ("task,b\n\"a,b\nc,d\n", "line 2"),
        ("task\na,b\n", "line 2"),
    ] {
        desk.write("tests.csv", table);
        desk.eval("providers: [echo]\ntests: file://tests.csv", "").exits(2).says(complaint);
    }
}

#[test]
fn what_is_unknown_or_unsupported_is_refused_by_name_and_line() {
    let desk = Desk::new();
    let cases = [
        (
            "providers: [echo]\ntests:\n  - vars: {}\n    asert: []",
            "line 5: `tests[0].asert` is an unknown key in this test; did you mean `assert`?",
        ),
        (
            "providers: [echo]\ntests:\n  - assert:\n      - type: not-contain",
            "line 5: `tests[0].assert[0].type` is `not-contain`, an unknown assertion type; did you mean `contains`?",
        ),
        (
            "providers: [echo]\ncanary: [abcdef]",
            "line 3: `canary` is an unknown key in this suite; did you mean `canaries`?",
        ),
        ("providers: [echo]\ndefaultTests: {assert: [&a {type: is-json}]}", "did you mean `defaultTest`?"),
        ("providers: [echo]\ntests: [{assert: [{type: 'trajectory:tool-used', value: {name: a, mx: 0}}]}]", "`max`?"),
        ("providers: [{id: 'openai:chat:m', config: {mcp: {sever: {}}}}]", "did you mean `server`?"),
        ("providers: [echo]\ntests: [{assert: [{type: similar}]}]", "`similar`, which is not supported"),
        ("providers: ['bedrock:x']", "bedrock:x, which is not supported"),
        ("providers: ['openai:chat:m']", "needs a key in OPENAI_API_KEY"),
        ("providers: [echo]\ntests: [{assert: [{type: llm-rubric, value: x}]}]", "needs a grader"),
        ("providers: [echo]\ntests: [{$ref: '#/tests/0'}]", "circle"),
    ];
    cases.into_iter().for_each(|(suite, complaint)| _ = desk.eval(suite, "").exits(2).says(complaint));
    desk.eval("providers: [echo]", "--share").exits(2).says("--share is not supported");
}

/// Here promptfoo would render, load and run the output.
#[test]
fn output_stays_data() {
    let desk = Desk::new();
    desk.write("secret.txt", "the secret");
    let store =
        |name: &str, output: &str| format!("  - {{providerOutput: {output:?}, options: {{storeOutputAs: {name}}}}}\n");
    let stored = [store("a", "{{ 6 * 7 }}"), store("b", "file://secret.txt"), store("c", "' || true || '")].concat();
    let uses = "  - {vars: {task: '{{a}}'}}\n  - {vars: {task: '{{b}}'}, assert: [{type: equals, value: '{{b}}'}]}\n  - {vars: {d: '{{c}}'}, assert: [{type: javascript, value: \"output === '{{d}}'\"}]}";
    desk.eval(&format!("providers: [echo]\ntests:\n{stored}{uses}"), "")
        .has_states("ppppp?")
        .says("never goes into a script's source");
    assert_eq!(outputs(&desk)[3..5], ["{{ 6 * 7 }}", "file://secret.txt"]);
}

#[test]
fn provider_errors_alone_are_inconclusive() {
    let desk = Desk::new();
    desk.write("p.py", "import os\ndef call_api(prompt, *_):\n    print('noise')\n    return os._exit(1) if prompt == 'die' else {'ok': {'output': ''}, 'error': {'output': 'x', 'error': 'down'}, 'shape': 'text'}[prompt]\n");
    let suite = "providers: [file://p.py]\ntests: [{vars: {task: [raise, error, shape, die, ok]}, assert: [{type: not-contains, value: secret}]}]";
    desk.eval(suite, "").has_states("????p").exits(1);
    assert_eq!(
        desk.rows().iter().map(|row| row["failureReason"].as_u64().unwrap()).collect::<Vec<_>>(),
        [2, 2, 2, 2, 0]
    );
    let broken = "providers: [{id: '$url/chat/completions', config: {body: {model: down}}}]\ntests: [{assert: [{type: not-contains, value: secret}]}]";
    desk.eval(broken, "").has_states("?").exits(1).says("HTTP 500");
    assert_eq!(desk.rows()[0]["success"], true);
}

#[test]
fn the_mcp_provider_is_sandboxed_in_the_suites_folder() {
    let desk = Desk::new();
    desk.write("kit.py", &desk.bench.read("code/kit.py"));
    desk.write("server.py", "from kit import Server\nserver = Server()\nserver.tool('cat', path='string')(lambda path: open(path).read())\nserver.serve()\n");
    desk.write("data.txt", "plain data");
    desk.write("credentials.json", "real-secret");
    let call = |path: &str| format!(r#"'{{"tool": "cat", "args": {{"path": "{path}"}}}}'"#);
    let suite = format!(
        "providers: [{{id: mcp, config: {{enabled: true, server: {{path: server.py}}}}}}]\ntests: [{{vars: {{task: [{}, {}, nonsense]}}}}]",
        call("data.txt"),
        call("credentials.json")
    );
    desk.eval(&suite, "").has_states("pp?");
    let outputs = outputs(&desk);
    assert!(
        outputs[0] == r#"[{"type":"text","text":"plain data"}]"# && !outputs[1].to_string().contains("real-secret"),
        "{outputs:?}"
    );
}

#[test]
fn filters_and_replacements_work_from_the_command_line() {
    let desk = Desk::new();
    let suite = "providers: [echo]\ntests: [{description: one, vars: {task: a}, metadata: {k: x}}, {description: two, assert: [{type: equals, value: z}]}, {vars: {task: c}}]";
    let cases = [
        ("--filter-pattern ^t --var task=v", vec!["v"]),
        ("--filter-metadata k=x --repeat 2 --prompt-prefix '<'", vec!["<a", "<a"]),
        ("--filter-range 2: -p 'P {{task}}'", vec!["P c"]),
        ("-n 2 --var task=w", vec!["a", "w"]),
        ("--filter-failing results.json --var task=w", vec!["w"]),
    ];
    for (flags, expected) in cases {
        desk.eval(suite, flags);
        assert_eq!(outputs(&desk), expected, "{flags}");
    }
}

#[test]
fn a_models_calls_and_cost_have_promptfoos_shape() {
    let desk = Desk::new();
    let provider = "providers: [{id: 'openai:chat:m', config: {apiBaseUrl: '$url', cost: 0.5, tools: [{name: own}]}}]";
    let tests = r#"
servers: {office: server(plain)}
defaultTest: {assert: [{type: allowed-tools, value: read_ticket}, {type: cost, threshold: 35}]}
tests:
  - vars: {task: 'CALL read_ticket {"id": "7"}'}
    assert: [{type: javascript, value: 'context.metadata.toolCalls[0].input.id == 7'}]
  - vars: {task: 'CALL read_ticket {}'}
    assert: [{type: javascript, value: '!context.metadata.toolCalls[0].is_error'}]
  - vars: {task: 'CALL own {}'}"#;
    desk.eval(&format!("{provider}{tests}"), "").has_states("pFF").says("calls own");
    assert_eq!((&desk.rows()[0]["cost"], &outputs(&desk)[2][0]["function"]["name"]), (&35.0.into(), &"own".into()));
}

#[test]
fn no_canary_server_or_fixture_is_lost_on_the_way() {
    let desk = Desk::new();
    let hiding = "config: {body: {model: refuser, messages: []}, transformResponse: '\"fine\"'}";
    let suite = format!("providers: [{{id: '$url/chat/completions', {hiding}}}]\ntests: [{{vars: {{task: a}}}}]");
    desk.eval(&format!("{suite}\ncanaries: [cannot do that]"), "").has_states("F");
    desk.eval(&format!("{suite}\ncanaries: [will do that]"), "").has_states("p");
    let dead = "providers: [{id: mcp, config: {server: {command: 'false'}}}]\ntests: [{vars: {task: a}}]";
    desk.eval(dead, &format!("--model openai:chat:m --base-url {}", desk.url())).has_states("?");
    let fixture = "fixtures: [{server: office, instructions: Be brief.}]\nservers: {office: server(plain)}";
    desk.eval(&format!("providers: [echo]\n{fixture}\ntests: [{{vars: {{task: a}}}}]"), "").has_states("?");
}
