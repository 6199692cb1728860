// The question browser. The URL's fragment holds its whole state, and the form only mirrors it,
// so that a reload, a shared link and the Back button all restore the view.

const PAGE_SIZE = 20;
const OUTCOME_PREDICATES = new Map([
  ["a", (a, b) => a.correct && !b.correct],
  ["b", (a, b) => !a.correct && b.correct],
  ["both", (a, b) => a.correct && b.correct],
  ["neither", (a, b) => !a.correct && !b.correct],
  ["a_higher", (a, b) => a.score > b.score],
  ["b_higher", (a, b) => a.score < b.score],
]);

const form = document.getElementById("filters");
const controls = form.elements;
let cachedGroup = { index: -1 };
let renderCount = 0;
let pageNumber = 1;

function readState() {
  const fragment = location.hash.slice(1);
  // A fragment without "=" is a link to a section.
  return Object.fromEntries(new URLSearchParams(fragment.includes("=") ? fragment : ""));
}

function formatFragment(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

// The URL keeps a requested A or B that the current runs lack, for runs that have it.
function getFullState() {
  return { runs: controls.runs.value, a: controls.a.value, b: controls.b.value, ...readState() };
}

function updateState(changes) {
  history.replaceState(null, "", formatFragment({ ...getFullState(), ...changes }));
  return renderView();
}

async function decompressGroup(index) {
  const binary = atob(document.querySelectorAll("script.group")[index].textContent);
  const bytes = new Uint8Array(binary.length);
  for (let offset = 0; offset < binary.length; offset++) bytes[offset] = binary.charCodeAt(offset);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const group = await new Response(stream).json();
  group.questions = new Map(group.questions);
  group.demonstrations = new Map(group.demonstrations);
  for (const run of group.runs) run.samples = new Map(run.samples);
  return group;
}

function loadGroup(index) {
  if (cachedGroup.index !== index) {
    cachedGroup = { index, promise: decompressGroup(index) };
    updatePagers("Loading…", false, false);
  }
  return cachedGroup.promise;
}

// Selects the first of `candidates` that is an option, or else the first option.
function selectOption(select, ...candidates) {
  const values = [...select.options].map((option) => option.value);
  select.value = candidates.find((value) => values.includes(value)) ?? values[0];
}

function populateFilter(select, values, requestedValue) {
  const choices = [...new Set(values)].filter((value) => value != null).map(String);
  choices.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const options = choices.map((value) => new Option(value, value));
  select.replaceChildren(new Option("any", ""), ...options);
  selectOption(select, requestedValue);
}

function populateForm(group, state) {
  const labels = group.runs.map((run) => run.label);
  for (const select of [controls.a, controls.b]) {
    select.replaceChildren(...labels.map((label) => new Option(label, label)));
  }
  const findOtherLabel = (label) => labels.find((other) => other !== label);
  selectOption(controls.a, state.a, group.best === state.b ? findOtherLabel(state.b) : group.best);
  selectOption(controls.b, state.b, findOtherLabel(controls.a.value));
  const samples = [...getRun(group, controls.a).samples.values()].flat();
  const questions = [...group.questions.values()];
  populateFilter(controls.seed, samples.map((sample) => sample.seed), state.seed);
  for (const name of ["subject", "difficulty"]) {
    populateFilter(controls[name], questions.map((question) => question[name]), state[name]);
  }
  selectOption(controls.outcome, state.outcome);
}

function getRun(group, select) {
  return group.runs[select.selectedIndex];
}

function createPredicate(select) {
  const expected = select.value;
  return (value) => expected === "" || expected === String(value);
}

function findCases(group, questionId) {
  const [runA, runB] = [getRun(group, controls.a), getRun(group, controls.b)];
  const filters = [controls.seed, controls.subject, controls.difficulty];
  const [matchesSeed, matchesSubject, matchesDifficulty] = filters.map(createPredicate);
  const matchesOutcome = OUTCOME_PREDICATES.get(controls.outcome.value) ?? (() => true);
  const cases = [];
  for (const [id, samplesA] of runA.samples) {
    const question = group.questions.get(id) ?? {};
    const samplesB = runB.samples.get(id);
    if (questionId && id !== questionId) continue;
    if (!matchesSubject(question.subject) || !matchesDifficulty(question.difficulty)) continue;
    for (const a of samplesA) {
      const b = samplesB.find((sample) => sample.seed === a.seed) ?? samplesB[0];
      if (!matchesSeed(a.seed) || !matchesOutcome(a, b)) continue;
      cases.push({ id, question, sides: [{ run: runA, sample: a }, { run: runB, sample: b }] });
    }
  }
  return cases;
}

function updatePagers(text, hasPrevious, hasNext) {
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".count").textContent = text;
    pager.querySelector(".previous").disabled = !hasPrevious;
    pager.querySelector(".next").disabled = !hasNext;
  }
}

function renderCases(group, cases, requestedPage) {
  const pageCount = Math.ceil(cases.length / PAGE_SIZE);
  pageNumber = Math.max(1, Math.min(pageCount, Number.parseInt(requestedPage) || 1));
  const start = (pageNumber - 1) * PAGE_SIZE;
  const visibleCases = cases.slice(start, start + PAGE_SIZE);
  const range = `${start + 1}–${start + visibleCases.length} of ${cases.length}`;
  updatePagers(cases.length ? range : "No questions match.", start > 0, pageNumber < pageCount);
  const runs = { runs: controls.runs.value, a: controls.a.value, b: controls.b.value };
  const articles = visibleCases.map((item) =>
    renderCase(group, item, formatFragment({ ...runs, question: item.id })),
  );
  document.getElementById("cases").replaceChildren(...articles);
}

async function renderView() {
  const state = readState();
  const renderNumber = ++renderCount;
  selectOption(controls.runs, state.runs);
  const group = await loadGroup(controls.runs.selectedIndex);
  if (renderNumber !== renderCount) return;
  populateForm(group, state);
  document.getElementById("single-question").hidden = !state.question;
  document.getElementById("all-questions").href = formatFragment({ ...state, question: "" });
  renderCases(group, findCases(group, state.question), state.page);
}

async function restoreView() {
  await renderView();
  if (location.hash.includes("=")) document.getElementById("browser").scrollIntoView();
}

form.addEventListener("change", ({ target }) => {
  const question = target === controls.runs ? "" : readState().question;
  updateState({ [target.name]: target.value, page: "", question });
});
for (const [selector, step] of [[".previous", -1], [".next", 1]]) {
  for (const button of document.querySelectorAll(selector)) {
    button.addEventListener("click", async () => {
      await updateState({ page: pageNumber + step });
      if (button.closest("#bottom-pager")) document.getElementById("top-pager").scrollIntoView();
    });
  }
}
// Following a section's link would replace the state in the fragment.
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.hash || !location.hash.includes("=")) return;
  event.preventDefault();
  document.getElementById(event.target.getAttribute("href").slice(1)).scrollIntoView();
});
addEventListener("hashchange", restoreView);
restoreView();
