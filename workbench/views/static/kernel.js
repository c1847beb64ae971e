// Connects the dashboard's panels to their widgets in the kernel, by Jupyter's message protocol. Voila's own scripts
// take a second longer, and lose the widgets when a busy server misses their time limits.

import panel from "/assets/panel.js";

const RECONNECT_MS = 2000;

/** `views` has each panel's view by its widget's id. */
export function connectPanels(kernelId, views) {
  const session = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const widgets = new Map();
  const unsent = [];
  let [socket, sent] = [undefined, 0];

  function flush() {
    while (socket.readyState === WebSocket.OPEN && unsent.length) socket.send(unsent.shift());
  }
  function send(comm_id, content) {
    const header = { msg_id: `${session}-${++sent}`, msg_type: "comm_msg", session, username: "", version: "5.3" };
    const message = { header, parent_header: {}, metadata: {}, channel: "shell" };
    unsent.push(JSON.stringify({ ...message, content: { comm_id, data: { method: "custom", content } } }));
    flush();
  }
  async function reopen() {
    const status = await fetch(`/api/kernels/${kernelId}`, { redirect: "manual" }).catch(() => null);
    if (!status || status.status >= 500) setTimeout(reopen, RECONNECT_MS);
    else if (status.ok) open();
  }
  function open() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/kernels/${kernelId}/channels?session_id=${session}`);
    socket.onopen = flush;
    socket.onclose = () => setTimeout(reopen, RECONNECT_MS);
    socket.onmessage = ({ data }) => {
      const { content } = JSON.parse(data);
      if (content.data) widgets.get(content.comm_id)?.(content.data);
    };
  }
  open();

  for (let [id, view] of Object.entries(views)) {
    const listeners = { "change:view": [], "msg:custom": [] };
    const model = { get: () => view, on: (name, listener) => listeners[name].push(listener), send: (content) => send(id, content) };
    widgets.set(id, ({ method, state, content }) => {
      view = state?.view ?? view;
      for (const listener of listeners[method === "custom" ? "msg:custom" : "change:view"]) listener(content);
    });
    panel.initialize({ model });
    panel.render({ model });
  }
}
