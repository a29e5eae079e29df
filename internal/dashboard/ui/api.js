// The HTTP API, as the signed-in agent or as the one that an admin is viewing as.

export const session = { viewAs: "" };

// signIn moves a token out of the address, and keeps it for this tab alone.
export function signIn() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
  return token !== null;
}

async function request(path, { body, signal, own } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  if (session.viewAs && !own) headers["Factmesh-View-As"] = session.viewAs;
  const reply = await fetch(`/api/${path}`, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal });
  if (reply.ok) return reply;
  const problem = await reply.json();
  throw Object.assign(new Error(problem.detail), { code: problem.code });
}

// query leaves out empty values.
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const get = async (path, values = {}, options = {}) => (await request(`${path}?${query(values)}`, options)).json();

export const post = async (path, body) => (await request(path, { body })).json();

// untilChange calls ready once no change can be missed, and returns at the first.
// It reads no further, so a flood of writes costs the page one refresh.
export async function untilChange(signal, ready) {
  const stream = (await request("watch", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    await ready();
    for (let seen = ""; !/^event: (change|error)/m.test(seen); ) {
      const { value, done } = await stream.read();
      if (done) return;
      seen = seen.slice(-32) + value;
    }
  } finally {
    stream.cancel().catch(() => {});
  }
}
