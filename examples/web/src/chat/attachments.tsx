import type { ContentPart } from "@ag-ui/client";
import { FileText } from "lucide-react";

export type Attachment = Exclude<ContentPart, { type: "text" }>;

// Every request carries the whole conversation, in base64, and Threadyard takes 8 MiB unless its bodySize is raised.
const MOST_CHARACTERS = 7 * 1024 * 1024;
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Reads files into parts of a message, if they fit beside `others`. */
export async function attach(files: File[], others: unknown): Promise<Attachment[]> {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (JSON.stringify(others).length + (size * 4) / 3 > MOST_CHARACTERS) {
    throw new Error("A thread's attachments may have 5 MB in all. Upload large files in the Files panel.");
  }
  return Promise.all(
    files.map(async (file) => ({
      type: IMAGES.includes(file.type) ? "image" : "document",
      source: { type: "data", value: await base64(file), mimeType: file.type || "application/octet-stream" },
      metadata: { filename: file.name },
    })),
  );
}

function base64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export const nameOf = (part: Attachment) => String(part.metadata?.filename ?? part.type);

export function Chip({ part, children }: { part: Attachment; children?: React.ReactNode }) {
  const { source } = part;
  return (
    <span className="chip">
      {part.type === "image" && source.type === "data" ? (
        <img src={`data:${source.mimeType};base64,${source.value}`} alt="" />
      ) : (
        <FileText aria-hidden />
      )}
      {nameOf(part)}
      {children}
    </span>
  );
}

export const contentOf = (text: string, attachments: Attachment[]): string | ContentPart[] =>
  attachments.length ? [...(text ? [{ type: "text" as const, text }] : []), ...attachments] : text;
