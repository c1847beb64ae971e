// Workbench's tab in Hermes: the last 30 days at a glance, and the way to the dashboard itself.
(() => {
  const { React, fetchJSON, components: { Card, CardContent } } = window.__HERMES_PLUGIN_SDK__;
  const h = React.createElement;
  const ask = (path) => fetchJSON(`/api/plugins/workbench/${path}`);
  const dollars = (cost) => (cost ? (cost.microdollars / 1e6).toLocaleString("en-US", { style: "currency", currency: "USD" }) : "unpriced");
  const cell = (text, textAlign) => h("td", { style: { padding: "4px 24px 4px 0", textAlign } }, text);

  function Workbench() {
    const [state, setState] = React.useState({});
    React.useEffect(() => {
      Promise.all([ask("link"), ask("cost?by=agent,model&range=30d")]).then(
        ([link, cost]) => setState({ link, cost }),
        (error) => setState({ error: String(error.message) }),
      );
    }, []);
    const { link, cost, error } = state;
    const content = cost
      ? [
          h("h2", null, `${dollars(cost.totals.requests ? cost.totals.cost : { microdollars: 0 })} in the last 30 days, at API list prices`),
          h("table", { style: { margin: "12px 0" } }, h("tbody", null, ...cost.rows.map((row) => h("tr", null, cell(row.agent), cell(row.model), cell(dollars(row.cost), "right"))))),
          h("a", { href: link.url, target: "_blank", rel: "noreferrer", style: { textDecoration: "underline" } }, "Open Workbench"),
        ]
      : [h("p", { role: error ? "alert" : "status" }, error ?? "Starting Workbench…")];
    return h(Card, null, h(CardContent, { style: { padding: 24 } }, ...content));
  }

  window.__HERMES_PLUGINS__.register("workbench", Workbench);
})();
