import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { Alert, FilePicker, IconButton } from "../controls";
import { type Attachment, attach, Chip, contentOf, nameOf } from "./attachments";
import type { Conversation } from "./useConversation";

/** Enter sends, and Shift+Enter starts a line. While an input method is composing, Enter is its own. */
export function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

export function Composer({ conversation }: { conversation: Conversation }) {
  const { messages, loaded, running, asking, canSend, send, stop } = conversation;
  const [text, setText] = useState("");
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  const [error, setError] = useState<Error>();
  const sendable = canSend && (text.trim() !== "" || attachments.length > 0);

  function add(files: File[]) {
    setError(undefined);
    attach(files, [messages, attachments]).then((added) => setAttachments((had) => [...had, ...added]), setError);
  }

  return (
    <form
      className="column"
      onSubmit={(event) => {
        event.preventDefault();
        if (!sendable) return;
        send(contentOf(text.trim(), attachments));
        setText("");
        setAttachments([]);
        setError(undefined);
      }}
    >
      <Alert message={error?.message} />
      <div className="composer">
        <div className="chips">
          {attachments.map((part, index) => (
            <Chip key={index} part={part}>
              <IconButton
                icon={X}
                label={`Remove ${nameOf(part)}`}
                onClick={() => setAttachments(attachments.toSpliced(index, 1))}
              />
            </Chip>
          ))}
        </div>
        <FilePicker icon={Paperclip} label="Attach files" onPick={add} />
        <textarea
          aria-label="Message"
          placeholder={asking ? "Answer the agent above first" : "Message the agent"}
          rows={1}
          autoFocus
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={submitOnEnter}
          onPaste={({ clipboardData }) => clipboardData.files.length && add([...clipboardData.files])}
        />
        {running && loaded ? (
          <IconButton key="stop" icon={Square} label="Stop" className="primary" onClick={stop} />
        ) : (
          <IconButton key="send" icon={ArrowUp} label="Send" className="primary" type="submit" disabled={!sendable} />
        )}
      </div>
    </form>
  );
}
