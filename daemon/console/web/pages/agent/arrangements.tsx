/** What starts an agent's turns when nobody is writing to it. */

import { count, counted } from "../../../../amounts.ts";
import { conditionsText } from "../../../../cli/describe.ts";
import type { Lost, Subscription } from "../../../../services/feeds/subscription.ts";
import type { Progress, Schedule } from "../../../../services/schedules/schedule.ts";
import { clipped } from "../../format.ts";
import { href, threadHref } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Empty } from "../../ui/notices.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Code, Plain, Time } from "../../ui/text.tsx";
import { Named, NameOf } from "../records.tsx";

type Stalled = { waitingOn?: string };
type ScheduleView = Schedule & Progress & Stalled;
type SubscriptionView = Subscription &
  Stalled & { behind: number; delivered: number; lost: Lost; lastProblem?: string };

const Trouble = ({ text }: { text?: string }) =>
  text && (
    <p class="small load-error">
      <Plain>{text}</Plain>
    </p>
  );

const stall = ({ waitingOn }: Stalled) => waitingOn && `A turn cannot start: ${waitingOn.replaceAll("_", " ")}`;

function timingOf({ cron, timezone = "UTC", everySeconds, at }: ScheduleView): string {
  if (cron !== undefined) return `${cron} (${timezone})`;
  return everySeconds === undefined ? `once, at ${at}` : `every ${counted(everySeconds, "second")}`;
}

export function SchedulesTab({ agent }: { agent: { id: string } }) {
  const { client } = useSession();
  return (
    <PagedTable
      load={client.listing<ScheduleView>(`${client.agent(agent.id).path}/schedules`).page}
      everyMs={5000}
      columns={{
        Schedule: (schedule) => <Named record={schedule} />,
        When: (schedule) => <Code>{timingOf(schedule)}</Code>,
        Input: ({ input }) => <Plain>{clipped(input, 120)}</Plain>,
        Next: (schedule) => (
          <>
            {schedule.nextAt ? <Time at={schedule.nextAt} /> : "Never"}
            <Trouble text={stall(schedule)} />
          </>
        ),
        Last: ({ lastFiredAt, lastThreadId }) =>
          lastFiredAt &&
          lastThreadId && (
            <a href={threadHref({ agentId: agent.id, threadId: lastThreadId })}>
              <Time at={lastFiredAt} />
            </a>
          ),
        Fired: ({ fired, missed }) => count(fired) + (missed > 0 ? `, and ${count(missed)} missed` : ""),
        "Made by": ({ createdBy }) => <Plain>{createdBy}</Plain>,
      }}
      empty={
        <Empty title="No schedules">
          A schedule starts turns by the clock. List some under the agent in a workspace file, or let it call
          schedules.create.
        </Empty>
      }
    />
  );
}

export function SubscriptionsTab({ agent }: { agent: { id: string } }) {
  const { client } = useSession();
  return (
    <PagedTable
      load={client.listing<SubscriptionView>(`${client.agent(agent.id).path}/subscriptions`).page}
      everyMs={5000}
      columns={{
        Subscription: (subscription) => <Named record={subscription} />,
        Feed: ({ feed }) => (
          <a href={href("feeds", feed)}>
            <NameOf id={feed} records="feeds" />
          </a>
        ),
        Filter: ({ where, when, lastProblem }) => (
          <>
            {where || when ? (
              <Code>{[where && conditionsText(where), when].filter(Boolean).join(" and ")}</Code>
            ) : (
              "All"
            )}
            <Trouble text={lastProblem} />
          </>
        ),
        Delivered: ({ delivered }) => count(delivered),
        Behind: (subscription) => (
          <>
            {count(subscription.behind)}
            <Trouble text={stall(subscription)} />
          </>
        ),
        Lost: ({ lost }) => count(lost.stale + lost.expired),
        "Made by": ({ createdBy }) => <Plain>{createdBy}</Plain>,
      }}
      empty={
        <Empty title="No subscriptions">
          A subscription starts a turn for each matching message on a feed. List some under the agent in a workspace
          file, or let it call feeds.subscribe.
        </Empty>
      }
    />
  );
}
