import ipaddr from "ipaddr.js";

const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR("2000::/3");
const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");

/** Azure serves each machine's configuration from this address, although it lies in a public range. */
const AZURE_HOST_SERVICES = "168.63.129.16";

/** The address rule: true only for an IP address that is plainly on the public internet. */
export function isPublicAddress(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.process(address);
  if (parsed instanceof ipaddr.IPv4) return parsed.range() === "unicast" && parsed.toString() !== AZURE_HOST_SERVICES;
  // A network with no IPv4 reaches every IPv4 host through NAT64, so the address inside decides.
  if (parsed.match(NAT64)) return isPublicAddress(parsed.toByteArray().slice(12).join("."));
  return parsed.match(GLOBAL_UNICAST) && parsed.range() === "unicast";
}
