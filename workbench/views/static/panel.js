// The browser's half of every panel: it shows the HTML and chart that Python sends, and reports what the user does.

const vegaEmbed = (globalThis.workbenchVega ??= Promise.withResolvers()).promise;
const attachScene = (globalThis.workbenchScene ??= Promise.withResolvers()).promise;

const SQL_BOX = "textarea:not(form *)";

function download({ name, file }) {
  const url = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** Back undoes a change of filter. A redraw for new data alone leaves the address as it is. */
function showInAddress(query) {
  if (new URLSearchParams(location.search).toString() !== new URLSearchParams(query).toString())
    history.pushState(null, "", `?${query}`);
}

const stepOf = (input) => input.dataset.steps && JSON.parse(input.dataset.steps)[input.value];

/** Where a conversation stands: its stretch, and the message that is pointed at. */
const placeIn = (el) => el.querySelector("[data-place]") && `${el.querySelector("[data-place]").dataset.place} ${el.querySelector("article[aria-current]")?.id}`;

/** Go to a message and, if a search has led to it, to the first word that was searched for. */
function showMessage(message) {
  message.scrollIntoView({ block: message.offsetHeight > innerHeight / 2 ? "start" : "center" });
  const word = new URLSearchParams(location.search).get("search")?.toLowerCase().match(/[\p{L}\p{N}]{2,}/u)?.[0];
  const texts = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
  const { compare } = new Intl.Collator("en", { sensitivity: "base" }); // Like the search, it takes ł for l and ß for ss.
  while (word && texts.nextNode()) {
    const { data } = texts.currentNode;
    const whole = [...data.matchAll(/[\p{L}\p{N}]+/gu)].find(([one]) => !compare(one, word));
    const start = whole?.index ?? data.toLowerCase().indexOf(word);
    if (start < 0 || texts.currentNode.parentElement.closest("header, summary")) continue;
    const [range, mark] = [new Range(), document.createElement("mark")];
    range.setStart(texts.currentNode, Math.min(start, texts.currentNode.length));
    range.setEnd(texts.currentNode, Math.min(start + (whole?.[0] ?? word).length, texts.currentNode.length));
    range.surroundContents(mark);
    return mark.scrollIntoView({ block: "center" });
  }
}

function scrollAlong(el, wasAt, wasAtEnd) {
  const [place, target] = [placeIn(el), el.querySelector("article[aria-current]")];
  if (target && place !== wasAt) showMessage(target);
  else if (place?.startsWith("end") && (place !== wasAt || wasAtEnd)) el.scrollIntoView({ block: "end" });
  else if (wasAt && place !== wasAt) el.scrollIntoView();
}

/** Replace the panel's HTML, but keep the focus, the open SQL and rows, and a query that was typed and not yet run. */
function replaceHtml(el, html) {
  const identity = (node) => node.name || node.dataset.action || node.dataset.set;
  const focused = el.contains(document.activeElement) && identity(document.activeElement);
  const showsSql = el.querySelector("[data-action=sql]")?.ariaExpanded === "true";
  const [box, chart, scene] = [SQL_BOX, ".wb-chart", ".wb-scene"].map((part) => el.querySelector(part));
  const inScene = scene?.contains(document.activeElement) && document.activeElement;
  const typing = el.querySelector("[type=search]:focus");
  const expanded = [...el.querySelectorAll("[data-action=expand][aria-expanded=true]")].map(identity);
  const folds = new Map([...el.querySelectorAll("[data-fold]")].map((fold) => [fold.dataset.fold, fold.open]));
  const [wasAt, wasAtEnd] = [placeIn(el), el.getBoundingClientRect().bottom < innerHeight + 120];
  const entered = el.querySelector("[data-entry]:focus")?.value;
  const filled = [...el.querySelectorAll("form :is(input, select, textarea)")];
  const wasFollowing = el.querySelector("[aria-busy=true]") && wasAtEnd;
  const wasSent = el.querySelector("form[data-sent]");
  el.innerHTML = html;
  // What was typed into a form stays until the form has been taken.
  if (!wasSent || el.querySelector(".wb-notice [role=alert]"))
    for (const { form, name, value, checked, type } of filled) {
      const field = el.querySelector(`[data-form="${form.dataset.form}"]`)?.elements[name];
      if (field && !(wasSent && type === "password")) Object.assign(field, { value, checked });
    }
  const isElsewhere = placeIn(el) !== wasAt;
  for (const fold of el.querySelectorAll("[data-fold]"))
    fold.open = isElsewhere ? fold.open || folds.get(fold.dataset.fold) : (folds.get(fold.dataset.fold) ?? fold.open);
  if (wasFollowing && el.getBoundingClientRect().bottom > innerHeight) el.scrollIntoView({ block: "end" });
  if (entered) el.querySelector("[data-entry]").value = entered;
  if (placeIn(el)) requestAnimationFrame(() => scrollAlong(el, wasAt, wasAtEnd));
  for (const row of el.querySelectorAll("[data-action=expand]")) row.ariaExpanded = String(expanded.includes(row.name));
  const newBox = el.querySelector(SQL_BOX);
  if (box && newBox && [box.dataset.sent, box.value].includes(newBox.dataset.sent)) {
    box.dataset.sent = newBox.dataset.sent;
    newBox.replaceWith(box);
  }
  if (chart) el.querySelector(".wb-chart")?.replaceWith(chart);
  if (scene) el.querySelector(".wb-scene")?.replaceWith(scene);
  if (inScene) inScene.focus({ preventScroll: true });
  if (showsSql) el.querySelector("[data-action=sql]")?.click();
  const controls = [...el.querySelectorAll("button:enabled, input, select, textarea")];
  if (focused) (controls.find((node) => identity(node) === focused) ?? controls[0])?.focus({ preventScroll: true });
  const search = el.querySelector("[type=search]:focus");
  if (typing && search) {
    if (typing.value !== (typing.dataset.sent ?? typing.defaultValue)) search.value = typing.value;
    search.setSelectionRange(typing.selectionStart, typing.selectionEnd);
  }
}

/** Draw a panel in `el`. What the user does before `connect` is called waits for it. */
export function mount(el, view) {
  let html, chart, size, canvas;
  let drawing = Promise.resolve();
  const connection = Promise.withResolvers();
  const send = (request) => connection.promise.then((model) => model.send(request));
  const set = (changes) => {
    el.closest("main")?.classList.add("wb-waiting");
    if ("read" in changes && !changes.message) scrollTo(0, 0);
    const current = document.querySelector("article[aria-current]");
    if (changes.message && current?.id === changes.message) current.scrollIntoView();
    send({ set: changes });
  };
  const run = () => set({ query: el.querySelector("textarea").value });
  const setDates = () => set(Object.fromEntries([...el.querySelectorAll("[type=date]")].map((day) => [day.name, day.value])));

  async function draw() {
    const revision = view.revision;
    if (view.html !== html) replaceHtml(el, (html = view.html));
    if (view.urlQuery) showInAddress(view.urlQuery);
    chart?.finalize();
    chart = undefined;
    if (view.chart) {
      const holder = el.querySelector(".wb-chart");
      holder.style.minHeight = `${view.chart.height}px`;
      size = { width: holder.clientWidth || 600, height: holder.clientHeight || view.chart.height };
      const spec = { ...structuredClone(view.chart), ...size };
      chart = await (await vegaEmbed)(holder, spec, { actions: false, renderer: "svg", defaultStyle: false, hover: true });
      chart.view.addEventListener("click", (_, item) => item?.datum?.select && set(JSON.parse(item.datum.select)));
      await fit();
    }
    const holder = el.querySelector(".wb-scene");
    if (holder !== canvas?.holder) {
      canvas?.close();
      canvas = holder && (await attachScene)(holder, send);
    }
    if (view.scene) canvas?.show(view.scene);
    el.closest("main.wb-waiting")?.classList.remove("wb-waiting");
    el.dataset.revision = revision;
  }
  const redraw = () => (drawing = drawing.then(draw).catch(reportError));

  async function fit() {
    const { clientWidth: width, clientHeight: height } = el.querySelector(".wb-chart") ?? {};
    if (!chart || !width || (width === size.width && height === size.height)) return;
    size = { width, height };
    await chart.view.width(width).height(height).runAsync();
  }
  const resizes = new ResizeObserver(() => requestAnimationFrame(fit));
  resizes.observe(el);

  el.addEventListener("click", (event) => {
    const button = event.target.closest("button, a[data-set]");
    if (button?.href && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    if (button?.href) event.preventDefault();
    if (button?.dataset.copy) navigator.clipboard.writeText(button.dataset.copy).then(() => (button.textContent = "Copied"));
    if (button?.dataset.file) send({ file: button.dataset.file });
    if (button?.dataset.set) set(JSON.parse(button.dataset.set));
    if (button?.dataset.act && (!button.dataset.question || confirm(button.dataset.question))) {
      el.closest("main")?.classList.add("wb-waiting");
      send({ act: button.dataset.act });
    }
    if (button?.dataset.action === "run") run();
    if (button?.dataset.action === "csv") send({ download: true });
    if (button?.dataset.action === "expand") button.ariaExpanded = String(button.ariaExpanded !== "true");
    if (button?.dataset.action === "sql") {
      const sql = el.querySelector(".wb-sql");
      sql.hidden = !sql.hidden;
      button.ariaExpanded = String(!sql.hidden);
    }
  });

  el.addEventListener("submit", (event) => {
    event.preventDefault();
    const form = event.target;
    if (form.dataset.question && !confirm(form.dataset.question)) return;
    form.dataset.sent = "true";
    el.closest("main")?.classList.add("wb-waiting");
    send({ form: form.dataset.form, values: Object.fromEntries(new FormData(form)) });
  });

  // A date that is being typed changes with every key, so it waits for Enter or for the focus to leave both.
  let isTyping = false;
  let hasTypedDate = false;
  const finishTyping = () => {
    if (hasTypedDate) setDates();
    isTyping = hasTypedDate = false;
  };
  el.addEventListener("pointerdown", () => (isTyping = false));
  el.addEventListener("focusout", ({ relatedTarget }) => relatedTarget?.type === "date" || finishTyping());
  el.addEventListener("change", ({ target }) => {
    if (target.form) return;
    if (target.matches("select, [type=range], [type=search]")) set({ [target.name]: (target.dataset.sent = stepOf(target) ?? target.value) });
    else if (target.type === "date" && isTyping) hasTypedDate = true;
    else if (target.type === "date") setDates();
  });
  el.addEventListener("input", ({ target }) => {
    if (target.type === "range") target.nextElementSibling.value = stepOf(target) ?? target.valueAsNumber.toFixed(2);
    if (target.type === "search" && !target.value && target.defaultValue) set({ [target.name]: (target.dataset.sent = "") });
  });
  el.addEventListener("keydown", (event) => {
    isTyping = true;
    if (event.key !== "Enter") return;
    if (event.target.type === "date") finishTyping();
    if (event.target.dataset.entry && event.target.value) {
      send({ entry: event.target.dataset.entry, text: event.target.value });
      event.target.value = "";
    }
    if (event.target.matches(SQL_BOX) && (event.ctrlKey || event.metaKey)) run();
    if (event.target.matches("form textarea") && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
  });

  el.classList.add("wb-live");
  el.dataset.lmSuppressShortcuts = "true"; // In JupyterLab, keys typed here are not notebook commands.
  redraw();
  return function connect(model) {
    model.on("change:view", () => {
      view = model.get("view");
      redraw();
    });
    model.on("msg:custom", (message) => "text" in message && canvas?.showTip(message));
    connection.resolve(model);
    el.dataset.connected = "true";
    const isLeftAlone = () => !document.hidden && !document.querySelector(".wb input:focus, .wb select:focus:hover");
    let [polling, isAsking] = [undefined, false];
    const poll = () => {
      // One question at a time, so that they do not pile up behind a slow answer.
      if (isLeftAlone() && !isAsking) model.send({ poll: (isAsking = true) });
      polling = setTimeout(poll, view.pollSeconds * 1000);
    };
    model.on("msg:custom", (message) => (isAsking &&= !message.polled));
    if (view.pollSeconds) polling = setTimeout(poll, view.pollSeconds * 1000);
    return () => {
      clearTimeout(polling);
      resizes.disconnect();
      chart?.finalize();
      canvas?.close();
    };
  };
}

export default {
  initialize: ({ model }) => void model.on("msg:custom", (message) => "file" in message && download(message)),
  async render({ model, el }) {
    // The dashboard has drawn its panels already, before their widgets arrive.
    const view = model.get("view");
    const connect = (await globalThis.workbenchPanels?.[view.key]) ?? mount(el, view);
    return connect(model);
  },
};
