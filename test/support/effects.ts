/** What the calls on record say of sites and roles, for the simulation and the chaos run to hold against the store. */

export const done = (calls: any[], tool: string) =>
  calls.filter((call) => call.tool.endsWith(`:${tool}`) && call.status === "ok");

/** The calls that a receipt proves, each with its output and its turn. */
export function callsOf(proof: { calls: any[] }, events: any[]): any[] {
  return proof.calls.map((call) => {
    const { turnId, data } = events.find(({ type, data }) => type === "tool.returned" && data.callId === call.callId);
    return { ...call, turnId, output: data.output };
  });
}

/** A site that was published again would have another time, and one that was taken down in between another token. */
export const describeSite = ({ name, publishedAt, url, token = url.split("/").at(-2) }: any) =>
  `${name} ${token} ${publishedAt}`;

/** The sites that one owner's calls have left standing, given that no two publish the same name. */
export function sitesLeftBy(calls: any[]): string[] {
  const gone = done(calls, "sites.unpublish").flatMap(({ output }) => (output.unpublished ? [output.name] : []));
  return done(calls, "sites.publish")
    .filter(({ output }) => !gone.includes(output.name))
    .map(({ output }) => describeSite(output))
    .sort();
}

export function roleChangesBy(calls: any[]): string[] {
  return ["create", "update", "delete"]
    .flatMap((action) => done(calls, `roles.${action}`).map(({ output, turnId }) => `${action} ${output.id} ${turnId}`))
    .sort();
}

/** The same, as the change log has them. */
export function roleChangesIn(log: any[]): string[] {
  return log
    .filter(({ kind, turnId }) => kind === "roles" && turnId)
    .map(({ action, recordId, turnId }) => `${action} ${recordId} ${turnId}`)
    .sort();
}
