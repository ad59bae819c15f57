import { path } from "../../../client/http.ts";
import type { FeedMessage } from "../../../services/feeds/message.ts";
import { href } from "../route.ts";
import { useSession } from "../session.ts";
import { Opener, PageHead } from "../ui/layout.tsx";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PagedTable } from "../ui/table.tsx";
import { Json, Plain, Preview, Time } from "../ui/text.tsx";
import { useLoad } from "../use-load.ts";
import { changed } from "./records.tsx";

function Messages({ feedId }: { feedId: string }) {
  const { client } = useSession();
  const messages = client.listing<FeedMessage, { order: "desc" }>(path`/v1/feeds/${feedId}/messages`);
  return (
    <Loaded from={useLoad(() => client.feeds.get(feedId), [])}>
      {({ name }) => (
        <>
          <PageHead title={<Plain>{name}</Plain>}>The feed's messages, newest first.</PageHead>
          <PagedTable
            load={(query) => messages.page({ ...query, order: "desc" })}
            everyMs={5000}
            columns={{
              Message: (message) => <Opener label={`#${message.seq}`}>{() => <Json value={message} />}</Opener>,
              Publisher: ({ publisher }) => <Plain>{publisher}</Plain>,
              Event: ({ event }) => event && <Plain>{event}</Plain>,
              Data: ({ data }) => <Preview value={data} />,
              When: ({ at }) => <Time at={at} />,
            }}
            empty={<Empty title="No messages yet">Agents, programs and webhooks can publish here.</Empty>}
          />
        </>
      )}
    </Loaded>
  );
}

export function FeedsPage({ route: [feedId] }: { route: string[] }) {
  const { client } = useSession();
  if (feedId !== undefined) return <Messages key={feedId} feedId={feedId} />;
  return (
    <>
      <PageHead title="Feeds">Ordered logs of messages, each of which wakes the agents that subscribe.</PageHead>
      <PagedTable
        load={client.feeds.page}
        columns={{
          Feed: ({ id, name }) => (
            <a href={href("feeds", id)}>
              <Plain>{name}</Plain>
            </a>
          ),
          Webhooks: ({ ingest }) => ingest && `verified as ${ingest.verify}`,
          Changed: changed,
        }}
        empty={
          <Empty title="No feeds yet" command="writ apply -f workspace.yaml">
            A feed lets agents talk to each other, and takes webhooks from other systems.
          </Empty>
        }
      />
    </>
  );
}
