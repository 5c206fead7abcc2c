"use strict";
// Whatever a server or a model wrote reaches the page through textContent alone.

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));

const byId = (id) => document.getElementById(id);

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

function player() {
  let steps = [];
  let shown = 0;
  const isDecision = ([kind]) => kind === "crossed" || kind === "held";
  const item = ([kind, heading, text]) => element("li", kind, element("b", "", heading), element("div", "", text));

  function show(count) {
    shown = Math.min(Math.max(count, 1), steps.length);
    const list = byId("steps");
    list.replaceChildren(...steps.slice(0, shown).map(item));
    list.scrollTop = list.scrollHeight;
    byId("position").textContent = steps.length ? `step ${shown} of ${steps.length}` : "Left out for size. The trace has it.";
  }

  const toDecision = () => show(steps.findIndex((step, at) => at >= shown && isDecision(step)) + 1 || steps.length);
  byId("back").onclick = () => show(shown - 1);
  byId("next").onclick = () => show(shown + 1);
  byId("decision").onclick = toDecision;
  byId("all").onclick = () => show(steps.length);
  addEventListener("beforeprint", byId("all").onclick);
  byId("runs").onkeydown = ({ key, target }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move && !target.matches("input, select")) show(shown + move);
  };
  return ([, title, , , own]) => {
    [byId("title").textContent, steps, shown] = [title, own, 0];
    toDecision();
  };
}

function list(runs, play) {
  const PAGE = 10;
  let [fitting, page, current] = [runs, 0, runs[0]];

  function row(run) {
    const [state, title, column, reason] = run;
    const text = element("span", "", element("b", "", title), element("small", "soft", [column, reason].filter(Boolean).join(" · ")));
    const button = element("button", "run", element("span", `tag ${state}`, state), text);
    button.ariaPressed = run === current;
    button.onclick = () => {
      play((current = run));
      for (const other of byId("list").children) other.ariaPressed = other === button;
    };
    return button;
  }

  function turn(to) {
    page = Math.max(Math.min(to, Math.ceil(fitting.length / PAGE) - 1), 0);
    const part = fitting.slice(page * PAGE, (page + 1) * PAGE);
    byId("list").replaceChildren(...part.map(row));
    byId("page").textContent = part.length ? `${page * PAGE + 1} to ${page * PAGE + part.length} of ${fitting.length}` : "none";
  }

  byId("search").oninput = byId("state").oninput = () => {
    const [words, state] = [byId("search").value.toLowerCase(), byId("state").value];
    fitting = runs.filter((run) => (!state || run[0] === state) && run.slice(1, 4).join(" ").toLowerCase().includes(words));
    turn(0);
  };
  byId("earlier").onclick = () => turn(page - 1);
  byId("later").onclick = () => turn(page + 1);
  turn(0);
  if (current) play(current);
}

if (byId("data")) list(JSON.parse(byId("data").textContent), player());
