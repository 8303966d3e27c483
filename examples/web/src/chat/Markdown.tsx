import { memo, type ReactNode } from "react";
import ReactMarkdown from "react-markdown";
import remarkGfm from "remark-gfm";
import { fileUrl } from "../api";

/** A model's text. Any HTML in it is shown as text. */
export const Markdown = memo(({ text, threadId }: { text: string; threadId: string }) => {
  const link = (href: string | undefined, label: ReactNode) => {
    if (!href || href.startsWith("#")) return label;
    if (/^(https?|mailto):/i.test(href)) {
      return (
        <a href={href} target="_blank" rel="noreferrer">
          {label}
        </a>
      );
    }
    return (
      <a href={fileUrl(threadId, decoded(href))} download>
        {label}
      </a>
    );
  };
  return (
    <div className="markdown">
      <ReactMarkdown
        remarkPlugins={[remarkGfm]}
        components={{
          a: ({ href, children }) => link(href, children),
          // An image would load with no click, and a misled model could put the thread's secrets in its address.
          img: ({ src, alt }) => link(src, alt || "Image"),
        }}
      >
        {text}
      </ReactMarkdown>
    </div>
  );
});

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
