import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { before, describe, test } from "node:test";
import { runInNewContext } from "node:vm";
import { build } from "esbuild";
import fc from "fast-check";
import { compactVerify, createLocalJWKSet } from "jose";
import nacl from "tweetnacl";
import { chainHash } from "../../actors/events.ts";
import { verifyReceipt, verifyReceiptWith } from "../../actors/receipt/verify.ts";
import { MARK_LENGTH, signSeal } from "../../actors/seal.ts";
import { checkWith, signingKeyIn } from "../../daemon/ed25519.ts";
import { fromBase64url } from "../../policy/base64url.ts";
import { signJws, unverifiedClaims } from "../../policy/jws.ts";
import { runs } from "../fuzz/runs.ts";
import { folderWith, runWrit } from "../support/cli.ts";
import { call, EXAMPLE_PLUGINS, useDaemon } from "../support/daemon.ts";
import { keySetNamed, quickCheck } from "../support/receipts.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const refund = (amount: number, region = "eu") => call("billing.refund", { order: "A1", region, amount });
const REFUNDER = {
  allow: [{ tool: "tool:workspace:billing.refund", where: [{ path: "input.region", op: "eq", value: "eu" }] }],
  hooks: [
    { on: "tool.before", do: "ask", where: [{ path: "input.amount", op: "gt", value: 100 }] },
    { on: "tool.before", do: "block", where: [{ path: "input.amount", op: "gt", value: 1000 }] },
  ],
};

const receiptOf = (agent: any, turn: any) => daemon.admin.get(`${agent.path}/turns/${turn.id}/receipt`);
const signingKeys = () => daemon.admin.get("/v1/signing-keys");

function rehash(events: any[]): any[] {
  let previous = "";
  return events.map((event) => ({ ...event, hash: (previous = chainHash(previous, event)) }));
}

describe("receipts", () => {
  /** Holds a call that was allowed, one denied, one approved, one blocked, one malformed and one to no tool. */
  let genuine: any;
  let keys: any;
  let refunder: any;
  const verify = (receipt: unknown): any => verifyReceiptWith(receipt, quickCheck(keys));

  before(async () => {
    refunder = await daemon.admin.agent(REFUNDER);
    const lines = [refund(20), refund(30, "us"), refund(500), refund(5000), refund(-1), call("no.such")];
    const turn = await refunder.run(lines.join("\n"), { metadata: { ticket: null } });
    await refunder.resolve(turn.waits[0], { decision: "approve", by: "finance" });
    [genuine, keys] = [await receiptOf(refunder, await refunder.settled(turn)), await signingKeys()];
  });

  test("a genuine one passes with only the public keys, and says what each call came to", () => {
    const proof: any = verifyReceipt(genuine, keys);
    assert.deepEqual([proof.valid, proof.status, proof.claims.agentId], [true, "completed", refunder.id]);
    assert.deepEqual(
      proof.calls
        .map(({ verdict, status, approvedBy = "" }: any) => `${verdict} ${status} ${approvedBy}`.trim())
        .sort(),
      ["allow ok", "ask ok finance", "block denied", "deny denied", "deny denied", "deny error"],
    );
  });

  test("every kind of ending has one", async (context) => {
    const { admin } = daemon;
    await admin.model(context, () => ({ status: 400 }));
    const endings: [agent: any, turn: any][] = [];
    const profiles = [
      { maxSteps: 1 },
      { models: [] },
      { models: ["mock"] },
      { hooks: [{ on: "turn.start", do: "block" }] },
      { outputSchema: { type: "object" } },
      { models: ["mock"], budget: { maxTokens: 10, hard: true } },
      { models: ["mock"], budget: { maxUsd: 1 } },
    ];
    for (const profile of profiles) {
      const agent = await admin.agent(profile);
      endings.push([agent, await agent.run(call("memory.list"))]);
    }
    const parked = await refunder.run(refund(500));
    const queued = await refunder.start("hello", { threadId: parked.threadId });
    for (const { id } of [queued, parked]) {
      endings.push([refunder, await admin.post(`${refunder.path}/turns/${id}/cancel`)]);
    }
    const verdicts = [];
    for (const [agent, turn] of endings) {
      const { valid, status, claims } = verify(await receiptOf(agent, turn));
      verdicts.push(`${valid} ${turn.error?.code ?? status}${claims ? "" : ", not admitted"}`);
    }
    assert.deepEqual(verdicts, [
      "true max_steps",
      "true no_model",
      "true model_failed",
      "true blocked",
      "true output_invalid",
      "true budget_exceeded",
      "true model_unpriced, not admitted",
      "true cancelled, not admitted",
      "true cancelled",
    ]);
  });

  test("each names the seal of the turn before it on the thread", async () => {
    const first = await refunder.run("one");
    const second = await refunder.run("two", { threadId: first.threadId });
    const [earlier, later] = [verify(await receiptOf(refunder, first)), verify(await receiptOf(refunder, second))];
    assert.deepEqual([earlier.claims.previousSeal, later.claims.previousSeal], [undefined, earlier.sealSha256]);
  });

  test("the first event that was changed, dropped, added or moved is named, though the hashes be worked out again", () => {
    const count = genuine.events.length;
    const place = fc.nat(count - 1);
    const fields = fc.constantFrom(
      { seq: 999 },
      { at: "2020-01-01" },
      { type: "turn.ok" },
      { turnId: "x" },
      { data: {} },
    );
    const edits = fc.oneof(
      fc.tuple(place, fields).map(([at, change]) => ({
        fault: "changed",
        at,
        events: genuine.events.with(at, { ...genuine.events[at], ...change }),
      })),
      place.map((at) => ({ fault: "dropped", at, events: genuine.events.toSpliced(at, 1) })),
      fc.tuple(fc.nat(count), place).map(([at, model]) => ({
        fault: "added",
        at,
        events: genuine.events.toSpliced(at, 0, { ...genuine.events[model], seq: 999 }),
      })),
      fc.uniqueArray(place, { minLength: 2, maxLength: 2 }).map(([from, to]) => ({
        fault: "moved",
        at: Math.min(from, to),
        events: genuine.events.toSpliced(from, 1).toSpliced(to, 0, genuine.events[from]),
      })),
    );
    const property = fc.property(edits, fc.boolean(), ({ fault, at, events }, cunning) => {
      const found = verify({ ...genuine, events: cunning ? rehash(events) : events });
      assert.deepEqual([found.valid, found.fault, found.position], [false, fault, at + 1]);
      assert.match(found.problem, new RegExp(`^An event was ${fault}: `));
    });
    fc.assert(property, runs(150));
  });

  test("no value in one can be replaced or removed, and no field added", () => {
    const paths = (value: any): string[][] =>
      Object.keys(typeof value === "object" ? (value ?? {}) : {}).flatMap((key) => [
        [key],
        [key, "extra"],
        ...paths(value[key]).map((rest) => [key, ...rest]),
      ]);
    const values = fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined });
    const property = fc.property(fc.constantFrom(["extra"], ...paths(genuine)), values, (path, value) => {
      const copy = structuredClone(genuine);
      Reflect.set(Object(path.slice(0, -1).reduce((parent, key) => parent[key], copy)), path.at(-1)!, value);
      const text = JSON.stringify(copy);
      fc.pre(text !== JSON.stringify(genuine));
      assert.equal(verify(JSON.parse(text)).valid, false);
    });
    fc.assert(property, runs(300));
    assert.equal(verify(JSON.parse(JSON.stringify(genuine).replace('"ticket":null', '"ticket":1e999'))).valid, false);
  });

  test("a seal has one spelling", () => {
    const last = genuine.seal.at(-1);
    const sameBytes = genuine.seal.slice(0, -1) + String.fromCharCode(last.charCodeAt(0) + 1);
    for (const seal of [
      sameBytes,
      `${genuine.seal}==`,
      `${genuine.seal}\n`,
      `${genuine.seal}.`,
      genuine.seal.slice(0, -2),
    ]) {
      assert.equal((verifyReceipt({ ...genuine, seal }, keys) as any).fault, "signature");
    }
  });

  test("parts of another receipt, a wider role and a stranger's keys are each refused by name", async () => {
    const other = await receiptOf(refunder, await refunder.run("hello"));
    const config = { ...genuine.snapshot.config, roles: [{ name: "all", allow: ["tool:*"] }] };
    assert.match(verify({ ...genuine, snapshot: other.snapshot }).problem, /snapshot is not the one/);
    assert.match(verify({ ...genuine, snapshot: null }).problem, /snapshot has been left out/);
    assert.match(verify({ ...genuine, seal: genuine.snapshot.jws }).problem, /seal cannot be trusted/);
    assert.equal(verify({ ...genuine, seal: other.seal }).position, 1);
    assert.equal(verify({ ...genuine, snapshot: { ...genuine.snapshot, config } }).fault, "config");
    const x = Buffer.from(nacl.sign.keyPair().publicKey).toString("base64url");
    assert.match((verifyReceipt(genuine, { keys: [{ ...keys.keys[0], x }] }) as any).problem, /does not hold/);
  });

  describe("that a faulty daemon sealed", () => {
    const faulty = keySetNamed("faulty");
    const key = signingKeyIn(faulty);
    const check = (...signed: [string, string, Uint8Array]) =>
      checkWith(faulty)(...signed) || quickCheck(keys)(...signed);

    function sealed(edit: (events: any[], find: (type: string, amount: number) => any) => unknown): any {
      const edited = structuredClone(genuine.events);
      const callOf = (amount: number) => edited.find(({ data }: any) => data.input?.amount === amount).data.callId;
      edit(edited, (type, amount) =>
        edited.find((each: any) => each.type === type && each.data.callId === callOf(amount)),
      );
      const events = rehash(edited);
      const marks = events.map((event) => event.hash.slice(0, MARK_LENGTH)).join("");
      const seal = signSeal({ ...(unverifiedClaims(genuine.seal) as any), marks, head: events.at(-1).hash }, key);
      return verifyReceiptWith({ ...genuine, events, seal }, check);
    }

    const cases: Record<string, [Parameters<typeof sealed>[0], RegExp]> = {
      "a call that the roles refuse": [
        (_, find) => (find("tool.called", 20).data.input.region = "us"),
        /roles refuse it/,
      ],
      "a tool that it lacks": [
        (_, find) => (find("tool.called", 20).data.tool = "tool:builtin:web.fetch"),
        /no such tool/,
      ],
      "a refusal that the roles did not give": [
        (_, find) => (find("tool.called", 20).data.decision.allowed = false),
        /which allow it/,
      ],
      "a guard that was skipped": [(_, find) => (find("tool.called", 20).data.input.amount = 200), /passed hook 0/],
      "a blocked call that ran": [(_, find) => (find("tool.returned", 5000).data.status = "ok"), /nothing allowed/],
      "a denied approval": [(_, find) => (find("wait.resolved", 500).data.outcome = "denied"), /nothing allowed/],
      "an input that the approver did not see": [
        (_, find) => (find("tool.called", 500).data.input.amount = 900),
        /nothing allowed/,
      ],
      "two results": [(events, find) => events.splice(-1, 0, find("tool.returned", 20)), /second result/],
      "no result": [(events, find) => events.splice(events.indexOf(find("tool.returned", 20)), 1), /has no result/],
    };
    test("passes when nothing is amiss", () => assert.equal(sealed(() => {}).valid, true));
    for (const [name, [edit, message]] of Object.entries(cases)) {
      test(`fails for ${name}`, () => {
        const { fault, problem } = sealed(edit);
        assert.equal(fault, "decision");
        assert.match(problem, message);
      });
    }

    test("fails, and does not throw, whatever was signed", () => {
      const claims = fc.dictionary(fc.constantFrom("marks", "head", "turnId", "status"), fc.jsonValue({ maxDepth: 1 }));
      const property = fc.property(claims, (fields) => {
        assert.equal(verifyReceiptWith({ ...genuine, seal: signJws("writ-seal", fields, key) }, check).valid, false);
      });
      fc.assert(property, runs(100));
    });
  });

  test("garbage gets one printable sentence", () => {
    const anything = fc.jsonValue({ maxDepth: 3, stringUnit: "binary" });
    const like = (real: object) =>
      fc.oneof(
        anything,
        fc
          .dictionary(fc.oneof(fc.constantFrom(...Object.keys(real)), fc.string({ unit: "binary" })), anything, {
            minKeys: 1,
          })
          .map((fields) => ({ ...real, ...fields })),
      );
    const keySets = fc.oneof(
      fc.constant(keys),
      anything,
      like(keys.keys[0]).map((key) => ({ keys: [key] })),
    );
    const property = fc.property(like(genuine), keySets, (receipt, keySet) => {
      assert.match((verifyReceipt(receipt, keySet) as any).problem, /^[A-Z]\P{Cc}{10,400}\.$/u);
    });
    fc.assert(property, runs(60));
    const deep = JSON.parse(`${'{"a":'.repeat(100_000)}1${"}".repeat(100_000)}`);
    assert.match(verify({ ...genuine, events: [{ ...genuine.events[0], data: deep }] }).problem, /nests too deeply/);
  });

  test("the verifier runs where there is no Node, given SHA-256", async () => {
    const { outputFiles } = await build({
      entryPoints: [new URL("../../actors/receipt/verify.ts", import.meta.url).pathname],
      bundle: true,
      write: false,
      globalName: "writ",
      external: ["node:crypto"],
    });
    const globals = { require: () => ({ hash }), structuredClone, atob, btoa, TextEncoder, TextDecoder, Uint8Array };
    const script = `${outputFiles[0].text}; writ.verifyReceipt(${JSON.stringify(genuine)}, ${JSON.stringify(keys)})`;
    assert.equal(JSON.stringify(runInNewContext(script, globals)), JSON.stringify(verify(genuine)));
  });

  test("writ verify needs only the two files, however they were saved, and fails with the reason", async (context) => {
    const pretty = `\ufeff${JSON.stringify(genuine, null, 2).replaceAll("\n", "\r\n")}`;
    const cwd = folderWith(context, {
      "keys.json": JSON.stringify(keys),
      "utf8.json": pretty,
      "utf16.json": Buffer.from(pretty, "utf16le"),
      "edited.json": pretty.replace('"by": "finance"', '"by": "someone else"'),
      "cut.json": pretty.slice(0, 1000),
      "empty.json": "",
      "error.json": JSON.stringify({ error: { code: "not_found" } }),
    });
    const expectations: [file: string, code: number, RegExp][] = [
      ["utf8.json", 0, /^Valid: turn_\w+ of agent agent-1 ended as completed.*billing\.refund +ask +ok +finance/s],
      ["utf16.json", 0, /^Valid/],
      ["-", 0, /^Valid/],
      ["edited.json", 1, /^Not valid\. An event was changed: event \d+ \("wait\.resolved", seq \d+\)/],
      ["cut.json", 1, /cut\.json: this is not JSON/],
      ["empty.json", 1, /empty\.json: this is not JSON/],
      ["error.json", 1, /This is not a receipt/],
      ["absent.json", 1, /there is no such file/],
    ];
    for (const [file, code, message] of expectations) {
      const result = await runWrit(["verify", file, "--keys", "keys.json"], { cwd, stdin: pretty });
      assert.match(result.stdout + result.stderr, message);
      assert.equal(result.code, code);
    }
    const swapped = await runWrit(["verify", "keys.json", "--keys", "utf8.json", "--json"], { cwd });
    assert.match(swapped.json().problem, /holds no Ed25519 key/);
  });

  test("a JOSE library accepts both signatures", async () => {
    for (const jws of [genuine.seal, genuine.snapshot.jws]) await compactVerify(jws, createLocalJWKSet(keys));
  });

  test("after a rotation, old, straddling and new receipts all pass, and still do after a restart", async () => {
    const parked = await refunder.run(refund(500));
    await daemon.admin.post("/v1/signing-keys/rotate");
    await refunder.resolve(parked.waits[0], { decision: "approve" });
    const straddling = await receiptOf(refunder, await refunder.settled(parked));
    await daemon.restart();
    const fresh = await receiptOf(refunder, await refunder.run("hello"));
    const [current, retired] = (await signingKeys()).keys;
    const passes = (...set: object[]) =>
      [genuine, straddling, fresh].map((receipt) => verifyReceipt(receipt, { keys: set }).valid);
    assert.deepEqual(passes(current, retired), [true, true, true]);
    assert.deepEqual(passes(retired), [true, false, false]);
    assert.deepEqual(passes(current), [false, false, true]);
  });
});

test("tweetnacl and libsodium sign with the same bytes, and a signature of another length never holds", () => {
  const seeds = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const property = fc.property(seeds, fc.string({ unit: "grapheme" }), (seed, text) => {
    const keySet = keySetNamed("key", seed);
    const signature = signingKeyIn(keySet).sign(text);
    assert.deepEqual(new Uint8Array(signature), nacl.sign.detached(Buffer.from(text), keySet.secretKey));
    const variants = [signature, signature.subarray(0, -1), Buffer.concat([signature, Buffer.of(0)])];
    assert.deepEqual(
      variants.map((variant) => checkWith(keySet)("key", text, variant)),
      [true, false, false],
    );
  });
  fc.assert(property, runs(5));
});

test("base64url is read exactly when it is what Node would write", () => {
  const text = fc.oneof(
    fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64url")),
    fc.string(),
  );
  const property = fc.property(text, (encoded) => {
    const bytes = Buffer.from(encoded, "base64url");
    assert.deepEqual(
      fromBase64url(encoded),
      bytes.toString("base64url") === encoded ? new Uint8Array(bytes) : undefined,
    );
  });
  fc.assert(property, runs(1000));
});
