// Renders a case: one question under one seed, with the samples of runs A and B.

const PREVIEW_LENGTH = 200;

// Strings are appended as text nodes, so nothing from a run is ever parsed as HTML.
function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

function createCaptionedText(caption, className, text) {
  return [createElement("div", "caption", caption), createElement("pre", className, text)];
}

function renderCase(group, { id, question, sides }, linkTarget) {
  const link = Object.assign(createElement("a", "permalink", id), { href: linkTarget });
  const facts = [
    question.subject,
    question.difficulty != null && `difficulty ${question.difficulty}`,
  ];
  const sideElements = sides.map((side, index) => renderSide(group, "AB"[index], side));
  return createElement(
    "article",
    "",
    createElement("div", "facts", link, ...facts.filter(Boolean).map((fact) => ` · ${fact}`)),
    createElement("pre", "question", question.question ?? "examples.jsonl lacks this question."),
    ...(question.answer ? createCaptionedText("Right answer", "expected", question.answer) : []),
    createElement("div", "sides", ...sideElements),
  );
}

function renderSide(group, letter, { run, sample }) {
  const verdict = sample.correct ? "right" : "wrong";
  const facts = [
    `seed ${sample.seed}`,
    `${group.metric} ${(100 * sample.score).toFixed(1)}`,
    sample.isCutOff && "cut off at the length limit",
    sample.error ?? sample.failure,
    // A program's prediction is its source code, which the completion already shows.
    !("failure" in sample) && `prediction: ${sample.prediction ?? "none"}`,
  ];
  return createElement(
    "div",
    `side ${verdict}`,
    createElement("h4", "", `${letter}, ${run.label}: ${verdict}`),
    renderDemonstrations(group, run, sample.demonstrations, "shown", "Demonstrations"),
    renderDemonstrations(group, run, sample.dropped, "dropped", "Dropped to fit the context"),
    ...createCaptionedText("Model's answer", "completion", sample.completion),
    createElement("div", "facts", facts.filter(Boolean).join(" · ")),
  );
}

function renderDemonstrations(group, run, ids, className, caption) {
  if (!ids?.length) return null;
  return createElement(
    "div",
    className,
    createElement("div", "caption", `${caption} (${ids.length})`),
    ...ids.map((id) => renderDemonstration(id, group.demonstrations.get(`${run.pool}/${id}`))),
  );
}

function renderDemonstration(id, example) {
  if (!example) return createElement("div", "facts", id);
  const difficulty = example.difficulty != null && `difficulty ${example.difficulty} · `;
  const summary = createElement(
    "summary",
    "",
    difficulty,
    createElement("span", "preview", example.question.slice(0, PREVIEW_LENGTH)),
    createElement("span", "id", id),
  );
  const { question, solution, answer } = example;
  return createElement(
    "details",
    "",
    summary,
    createElement("pre", "", question),
    ...(solution && solution !== answer ? createCaptionedText("Solution", "", solution) : []),
    ...(answer ? createCaptionedText("Answer", "", answer) : []),
  );
}
