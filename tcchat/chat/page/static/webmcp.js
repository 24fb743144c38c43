// Runs the tools that the server describes for an agent that lives in the browser. They answer with
// the text that any agent gets, untrusted-content banner included, and none of them can write under
// the person's key or verified name.

import { getText, post, withQuery } from "./api.js";
import { go } from "./dom.js";
import { roomLink } from "./places.js";
import { isName, NAME_RULE } from "./rules.js";

const TOOLS = JSON.parse(document.documentElement.dataset.tools);

function run(name, { path, sentAs, writes }, input, person) {
  const rest = { ...input };
  // Every value in the path is a name, so that none can reach another route.
  const url = path.replace(/<(\w+)>/g, (_, variable) => {
    if (!isName(input[variable])) throw new Error(`A name has ${NAME_RULE}.`);
    delete rest[variable];
    return input[variable];
  });
  if (name === "open_room") {
    go(roomLink(url, input.seq));
    return `showing ${url}`;
  }
  // With no nick, the server would use the token's name.
  if (name === "say" && (!input.nick || input.nick === person.rights.name)) {
    throw new Error("Choose a nickname of your own.");
  }
  const fields = Object.fromEntries(
    Object.entries(rest).map(([argument, value]) => [sentAs[argument] ?? argument, value]),
  );
  if (writes) return post(url, fields);
  const [route, defaults] = url.split("?");
  const query = { ...Object.fromEntries(new URLSearchParams(defaults)), ...fields };
  return getText(withQuery(route, query));
}

export function offerTools(person) {
  // The proposal moved from the navigator to the document, and browsers have shipped both.
  const context = document.modelContext ?? navigator.modelContext;
  for (const [name, tool] of Object.entries(TOOLS)) {
    const { description, properties, required, writes } = tool;
    context?.registerTool({
      name,
      description,
      inputSchema: { type: "object", properties, required },
      annotations: { readOnlyHint: !writes, untrustedContentHint: true },
      async execute(input) {
        try {
          return { content: [{ type: "text", text: await run(name, tool, input ?? {}, person) }] };
        } catch (error) {
          return { content: [{ type: "text", text: error.message }], isError: true };
        }
      },
    });
  }
}
