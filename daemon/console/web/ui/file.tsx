/** Files that need the session's token, and so cannot be plain links. */

import { useEffect, useMemo } from "preact/hooks";
import { useSession } from "../session.ts";
import { useLoad } from "../use-load.ts";
import { Loaded } from "./notices.tsx";

export function saveFile(name: string, content: Blob): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

function BlobImage({ content, alt }: { content: Blob; alt: string }) {
  const url = useMemo(() => URL.createObjectURL(content), [content]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img class="picture" src={url} alt={alt} />;
}

export function StoredImage({ path, alt }: { path: string; alt: string }) {
  const { readFile } = useSession();
  return (
    <Loaded from={useLoad(() => readFile(path), [path])}>{(file) => <BlobImage content={file} alt={alt} />}</Loaded>
  );
}
