import { contentToText, type UserMessage } from "@ag-ui/client";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { IconButton } from "../controls";
import { Chip, contentOf } from "./attachments";
import { submitOnEnter } from "./Composer";

/** One of the user's messages. It can be edited while there is an `onEdit`. */
export function Question({ message, onEdit }: { message: UserMessage; onEdit?: (edited: UserMessage) => void }) {
  const [draft, setDraft] = useState<string>();
  const text = contentToText(message.content);
  const attachments = typeof message.content === "string" ? [] : message.content.filter((part) => part.type !== "text");

  if (draft !== undefined && onEdit) {
    return (
      <form
        className="editor"
        onSubmit={(event) => {
          event.preventDefault();
          if (!draft.trim() && attachments.length === 0) return;
          onEdit({ ...message, content: contentOf(draft.trim(), attachments) });
          setDraft(undefined);
        }}
      >
        <textarea
          aria-label="Edited message"
          autoFocus
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
          onKeyDown={(event) => (event.key === "Escape" ? setDraft(undefined) : submitOnEnter(event))}
        />
        <div className="buttons">
          <button className="primary">Save and send</button>
          <button type="button" onClick={() => setDraft(undefined)}>
            Cancel
          </button>
        </div>
      </form>
    );
  }
  return (
    <div className="question">
      <span className="actions">
        {onEdit && <IconButton icon={Pencil} label="Edit" onClick={() => setDraft(text)} />}
      </span>
      <div className="bubble">
        <div className="chips">
          {attachments.map((part, index) => (
            <Chip key={index} part={part} />
          ))}
        </div>
        {text}
      </div>
    </div>
  );
}
