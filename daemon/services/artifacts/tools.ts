import Type from "typebox";
import { builtin, Outcome } from "../../gateways/action/builtin.ts";
import { readValues } from "../../store/store.ts";
import type { Services } from "../services.ts";
import { type Artifact, latestPrefix } from "./artifacts.ts";
import { imageOf } from "./attachments.ts";
import { decodeBase64 } from "./base64.ts";
import { typeOfImage, typeOfPath } from "./media-types.ts";
import { ArtifactPath } from "./paths.ts";
import { MIN_PAGE_BYTES, readPage } from "./read-page.ts";
import { IfVersion, KeyListing, rangeOf } from "./tool-inputs.ts";

const encoding = Type.Optional(Type.Enum(["utf8", "base64"], { description: "Of the content; utf8 by default" }));

/** Anthropic takes 5 MB of base64. */
const MAX_SHOWN_IMAGE_BYTES = 3_750_000;
/** The field names and the offset around a page's content. */
const PAGE_FRAME_BYTES = 48;

export const summaryOf = ({ path, version, bytes, mediaType }: Artifact) => ({ path, version, bytes, mediaType });

function readTool({ store, artifacts, attachments }: Services) {
  return builtin({
    name: "artifacts.read",
    description: "Read a saved file, or look at an image. A long file comes in pages: pass nextOffset as offset",
    input: {
      path: ArtifactPath,
      version: Type.Optional(Type.Integer({ minimum: 1, description: "The latest by default" })),
      offset: Type.Optional(Type.Integer({ minimum: 0, description: "In bytes" })),
      limit: Type.Optional(Type.Integer({ minimum: MIN_PAGE_BYTES, description: "The most bytes to read" })),
      encoding,
    },
    effect: "read",
    async run({ path, version, offset = 0, limit = Infinity, encoding }, { owner, thread, shownBytes }) {
      const [artifact, file] = await artifacts.open(store, owner, path, version);
      const summary = summaryOf(artifact);
      try {
        const mayBeShown = encoding === undefined && offset === 0 && artifact.bytes <= MAX_SHOWN_IMAGE_BYTES;
        const imageType = mayBeShown && typeOfImage((await file.read(Buffer.alloc(12), 0, 12, 0)).buffer);
        if (imageType) {
          const images = await attachments.keep(thread, [imageOf(await file.readFile(), imageType)]);
          return new Outcome({ status: "ok", output: summary, images });
        }
        const frameBytes = Buffer.byteLength(JSON.stringify(summary)) + PAGE_FRAME_BYTES;
        const roomBytes = shownBytes - frameBytes;
        const page = await readPage(file, artifact.bytes, { offset, limit, encoding: encoding ?? "utf8", roomBytes });
        return { ...summary, ...page };
      } finally {
        await file.close();
      }
    },
  });
}

export function artifactTools(services: Services) {
  const { store, artifacts } = services;
  return [
    readTool(services),
    builtin({
      name: "artifacts.write",
      description: "Save a file. Writing to a path again makes a new version",
      input: { path: ArtifactPath, content: Type.String(), encoding, ifVersion: IfVersion },
      effect: "idempotent",
      async run({ path, content, encoding, ifVersion }, { owner, once }) {
        const isText = encoding !== "base64";
        const bytes = isText ? Buffer.from(content) : decodeBase64("content", content);
        const mediaType = typeOfPath(path) ?? (isText ? "text/plain" : undefined);
        const alongside = (artifact: Artifact) => once(summaryOf(artifact));
        return summaryOf(await artifacts.write(owner, path, [bytes], { mediaType, ifVersion, alongside }));
      },
    }),
    builtin({
      name: "artifacts.list",
      description: "List the saved files, in the order of their paths",
      input: KeyListing,
      effect: "read",
      async run({ limit = 100, ...listing }, { owner }) {
        const found = await readValues<Artifact>(store, rangeOf(latestPrefix(owner), listing, limit + 1));
        return { artifacts: found.slice(0, limit).map(summaryOf), more: found.length > limit };
      },
    }),
    builtin({
      name: "artifacts.delete",
      description: "Delete a saved file, with all its versions",
      input: { path: ArtifactPath, ifVersion: IfVersion },
      effect: "idempotent",
      async run({ path, ifVersion }, { owner, once }) {
        const alongside = (deleted: boolean) => once({ path, deleted });
        return { path, deleted: await artifacts.delete(owner, path, { ifVersion, alongside }) };
      },
    }),
  ];
}
