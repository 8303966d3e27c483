import type { ActivityMessage, Message, ToolMessage } from "@ag-ui/client";
import { createContext } from "react";

/** The turn that a card is in. */
export const TurnContext = createContext({ messages: [] as Message[], running: false });

export const activities = (messages: Message[], type: string) =>
  messages.filter((each): each is ActivityMessage => each.role === "activity" && each.activityType === type);

export const answerTo = (toolCallId: string, messages: Message[]) =>
  messages.find((each): each is ToolMessage => each.role === "tool" && each.toolCallId === toolCallId);
