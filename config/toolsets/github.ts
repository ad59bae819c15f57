// GitHub issues, through the REST API: https://docs.github.com/en/rest/issues
// It needs a bearer connection named "github" for the host api.github.com. The token never enters this code.
import { defineToolset, type ToolContext } from "writd/plugin";

interface Issue {
  number: number;
  title: string;
  state: string;
  body?: string | null;
  html_url: string;
}

const repository = {
  owner: { type: "string", description: "The user or organisation that owns the repository" },
  repo: { type: "string", description: "The repository's name" },
} as const;

const issueNumber = { type: "integer", minimum: 1 } as const;

/** Escaping keeps a value within its segment, except for "." and "..", which no escape can protect. */
function segment(value: string | number): string {
  if (/^\.{0,2}$/.test(String(value))) throw new Error(`"${value}" is not a name on GitHub.`);
  return encodeURIComponent(value);
}

async function request<Reply>(
  ctx: ToolContext,
  path: (string | number)[],
  { query = {}, body }: { query?: Record<string, string>; body?: object } = {},
): Promise<Reply> {
  const baseUrl = typeof ctx.config.baseUrl === "string" ? ctx.config.baseUrl : "https://api.github.com";
  const url = new URL([baseUrl.replace(/\/$/, ""), ...path.map(segment)].join("/"));
  url.search = new URLSearchParams(query).toString();
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: {
      accept: "application/vnd.github+json",
      "user-agent": "writ",
      "x-github-api-version": "2022-11-28",
      ...(body && { "content-type": "application/json" }),
    },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`GitHub answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Reply;
}

function summary({ number, title, state, html_url }: Issue) {
  return { number, title, state, url: html_url };
}

export default defineToolset({
  description: "GitHub issues",
  hosts: ["api.github.com"],
  connection: "github",
  tools: {
    list_issues: {
      description: "List a repository's newest issues and pull requests",
      input: {
        type: "object",
        properties: {
          ...repository,
          state: { enum: ["open", "closed", "all"] },
          labels: { type: "string", description: "Label names, separated by commas" },
        },
        required: ["owner", "repo"],
        additionalProperties: false,
      },
      effect: "read",
      async run({ owner, repo, ...query }, ctx) {
        return (await request<Issue[]>(ctx, ["repos", owner, repo, "issues"], { query })).map(summary);
      },
    },
    get_issue: {
      description: "Read one issue",
      input: {
        type: "object",
        properties: { ...repository, number: issueNumber },
        required: ["owner", "repo", "number"],
        additionalProperties: false,
      },
      effect: "read",
      async run({ owner, repo, number }, ctx) {
        const issue = await request<Issue>(ctx, ["repos", owner, repo, "issues", number]);
        return { ...summary(issue), body: issue.body };
      },
    },
    comment: {
      description: "Comment on an issue",
      input: {
        type: "object",
        properties: { ...repository, number: issueNumber, body: { type: "string" } },
        required: ["owner", "repo", "number", "body"],
        additionalProperties: false,
      },
      effect: "write",
      async run({ owner, repo, number, body }, ctx) {
        const path = ["repos", owner, repo, "issues", number, "comments"];
        return { url: (await request<{ html_url: string }>(ctx, path, { body: { body } })).html_url };
      },
    },
  },
});
