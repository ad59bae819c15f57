import Type from "typebox";
import type { AgentAddress } from "../../actors/ports.ts";
import type { Owner } from "../store/keys.ts";
import { checkKeyText } from "../validation.ts";

export const SubjectQuery = {
  subject: Type.Optional(
    Type.String({
      minLength: 1,
      maxLength: 256,
      description: "Reach what this subject owns, and not the agent itself",
    }),
  ),
};

export function ownerIn({
  address,
  query: { subject },
}: {
  address: AgentAddress;
  query: { subject?: string };
}): Owner {
  if (subject !== undefined) checkKeyText("subject", subject);
  return { ...address, subject };
}
