const PATHS = {
  overview: "M4 20V11M10 20V4M16 20v-7M21 20H3",
  agents: "M5 8h14v11H5zM12 8V4M9.5 13v1M14.5 13v1M2 12v3M22 12v3",
  approvals: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  roles: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4",
  profiles: "M3 5h18v14H3zM7 10h3v4H7zM14 10h3M14 14h3",
  changes: "M12 21a9 9 0 100-18 9 9 0 000 18zM12 7v5l3 2",
  toolsets: "M3 8h18v12H3zM8 8V4h8v4M3 13h18M12 12v3",
  connections: "M9 3v5M15 3v5M6 8h12v3a6 6 0 01-12 0zM12 17v4",
  models: "M6 6h12v12H6zM10 10h4v4h-4zM9 3v3M15 3v3M9 18v3M15 18v3M3 9h3M3 15h3M18 9h3M18 15h3",
  feeds: "M5 4a15 15 0 0115 15M5 11a8 8 0 018 8M5.5 18v1",
};
export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
