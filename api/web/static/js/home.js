// The first view: pick a connection and ask.
import { composer, select } from "./composer.js";
import { h, slot } from "./dom.js";
import { icon } from "./icons.js";
import { preferences } from "./memory.js";
import { setTitle } from "./navigation.js";
import { noConnections, unavailable } from "./obstacles.js";
import { openReviewForm } from "./review.js";
import { startCheckup } from "./starting.js";
import { button } from "./widgets.js";

const IDEAS = [
  ["investigation", "What is in this database, and how does it fit together?"],
  ["data-analysis", "Chart how the number of records has grown, month by month."],
  ["database-assessment", "Which columns are mostly empty, or hold personal data?"],
  ["operations", "What takes the most space, and is anything slow or blocked?"],
];

export function homeView(context) {
  const { config, connections } = context;
  setTitle();
  const heading = h(
    "header.stack.tight",
    h("h1", "What do you want to know?"),
    h("p.muted", "Every claim cites the rows it rests on."),
  );
  if (!connections.length) return h(".home.stack.loose", heading, noConnections(config));

  const named = connections.map(({ id, label }) => [id, `${id} · ${label}`]);
  const picker = select("Connection", named, preferences.get("connection"));
  const connection = () => connections.find(({ id }) => id === picker.value);
  const form = config.enabled && composer(context, connection);
  const ideas = slot(".ideas");
  const reviewing = slot(".stack");
  const reviewOffer = () =>
    h(
      ".card.row.spread.checkup",
      h(
        ".stack.tight",
        h("strong", "Review"),
        h("p.muted", "Test your own SQL for repeated rows, null traps and misspelled values. Needs no model."),
      ),
      button("Review a statement", "checked", () => openReviewForm(picker.value)),
    );
  const showIdeas = () => {
    reviewing.show(connection().runsStatements, () => connection().runsStatements && reviewOffer());
    const usable = form ? IDEAS.filter(([workflow]) => connection().workflows.includes(workflow)) : [];
    ideas.show(usable, () => usable.map(([, objective]) => button(objective, null, () => form.prepare({ objective }))));
  };
  picker.addEventListener("change", () => {
    preferences.set("connection", picker.value);
    if (form) form.refresh();
    showIdeas();
  });
  showIdeas();

  const deep = h("input", { type: "checkbox" });
  const checkup = h(
    ".card.row.spread.checkup",
    h(
      ".stack.tight",
      h("strong", "Checkup"),
      h("p.muted", "Missing indexes, empty columns, personal data. Needs no model."),
    ),
    h("label.tick", { title: "This can burden a large database." }, deep, "Deep: read whole tables"),
    button("Run a checkup", "pulse", () => startCheckup(picker.value, deep.checked || undefined), form ? "" : ".primary"),
  );
  const asking = h(".stack", h("label.row.picker", icon("database"), picker), form || unavailable(config));
  return h(".home.stack.loose", heading, asking, ideas, config.checkups && h(".stack", checkup, reviewing));
}
