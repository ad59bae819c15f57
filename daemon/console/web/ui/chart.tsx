import { useState } from "preact/hooks";

const HEIGHT = 60;
const STEP = 10;

const dayName = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

interface Props {
  title: string;
  look: string;
  /** Oldest first, and ending today. */
  days: { date: string; amount: number }[];
  format(amount: number): string;
}

/** A figure for each day. The pointer or the arrow keys pick the day whose figure is written out. */
export function DailyChart({ title, look, days, format }: Props) {
  const last = days.length - 1;
  const [picked, setPicked] = useState(last);
  const peak = Math.max(...days.map(({ amount }) => amount));
  const nameOf = (index: number) => (index === last ? "today" : dayName.format(new Date(days[index]?.date ?? 0)));
  const figure = format(days[picked]?.amount ?? 0);

  function step({ key }: KeyboardEvent): void {
    const next = { ArrowLeft: picked - 1, ArrowRight: picked + 1, Home: 0, End: last }[key];
    if (next !== undefined && days[next]) setPicked(next);
  }

  return (
    <figure class={`card padded chart ${look}`}>
      <figcaption class="label">{title}</figcaption>
      <p>
        <strong>{figure}</strong> <span class="muted small">{nameOf(picked)}</span>
      </p>
      <div
        role="slider"
        tabIndex={0}
        aria-label={`${title} by day`}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={picked}
        aria-valuetext={`${figure}, ${nameOf(picked)}`}
        onKeyDown={step}
        onPointerLeave={() => setPicked(last)}
      >
        <svg viewBox={`0 0 ${days.length * STEP} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
          {days.map(({ date, amount }, index) => {
            const height = amount > 0 ? Math.max(3, (HEIGHT * amount) / peak) : 1;
            return (
              <g key={date} class={index === picked ? "picked" : ""} onPointerEnter={() => setPicked(index)}>
                <rect class="reach" x={index * STEP} width={STEP} height={HEIGHT} />
                <rect x={index * STEP + 1} y={HEIGHT - height} width={STEP - 2.5} height={height} rx={1} />
              </g>
            );
          })}
        </svg>
      </div>
      <p class="row spread muted small">
        <span>{nameOf(0)}</span>
        <span>peak {format(peak)}</span>
      </p>
    </figure>
  );
}
