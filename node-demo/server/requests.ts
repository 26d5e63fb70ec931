// Reads the body of a request, and reports what is wrong with one.
import type { ErrorRequestHandler, Request } from "express";
import { ShellvetError } from "shellvet";
import { z } from "zod";

export const Mode = z.enum(["default", "plan", "auto", "workspace", "yolo"]);
/** Every body names its chat. */
export const InChat = z.object({ id: z.string().max(200).default("default") });

export class BadRequest extends Error {
  readonly status = 400;
}

export function parse<Body>(schema: z.ZodType<Body>, request: Request): Body {
  if (!request.is("json")) throw new BadRequest("expected a body of type application/json");
  const { data, error } = schema.safeParse(request.body);
  if (error) throw new BadRequest(z.prettifyError(error));
  return data;
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

export const sendError: ErrorRequestHandler = (
  error: Error & { status?: number },
  _,
  response,
  next,
) => {
  if (response.headersSent) return next(error);
  const status = error.status ?? (error instanceof ShellvetError ? 409 : 500);
  response.status(status).json({ error: error.message });
};
