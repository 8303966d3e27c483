import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // `npm run dev` serves the page with hot reloading, and leaves the rest to the running server.
  // That server compares Origin with Host, so both must pass unchanged.
  server: { proxy: { "/api": { target: `http://127.0.0.1:${process.env.WEB_PORT ?? 3000}`, changeOrigin: false } } },
  build: { chunkSizeWarningLimit: 1500 },
});
