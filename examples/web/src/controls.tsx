import { Circle, CircleAlert, CircleCheck, CirclePause, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useRef } from "react";

type IconButtonProps = { icon: LucideIcon; label: string } & ComponentProps<"button">;

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps) {
  return (
    <button type="button" className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon aria-hidden />
    </button>
  );
}

export function FilePicker({ onPick, ...button }: IconButtonProps & { onPick: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton {...button} onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onPick([...(target.files ?? [])]);
          target.value = ""; // So that the same file can be picked again.
        }}
      />
    </>
  );
}

export function Alert({ message, children }: { message?: string; children?: ReactNode }) {
  if (!message) return null;
  return (
    <div className="alert" role="alert">
      <CircleAlert aria-hidden />
      <p>{message}</p>
      {children}
    </div>
  );
}

const ICONS = { pending: Circle, running: LoaderCircle, done: CircleCheck, failed: CircleAlert, paused: CirclePause };
export type Progress = keyof typeof ICONS;

export function ProgressIcon({ progress }: { progress: Progress }) {
  const Icon = ICONS[progress];
  return <Icon className={`progress ${progress}`} role="img" aria-label={progress} />;
}
